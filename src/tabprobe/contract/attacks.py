"""The contract of an attack."""

import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import SkipTest

import numpy as np
import pandas as pd

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.errors import InputError
from tabprobe.contract.limits import LIMITS, assert_within_limits, money
from tabprobe.contract.tables import SCHEMA, Table, assert_valid, fit, mixed_model, mixed_table
from tabprobe.data.labelled import Labelled
from tabprobe.evaluation import evaluate
from tabprobe.models.model import Traits
from tabprobe.models.wrapping import wrap_model
from tabprobe.results.result import Result

ROWS = 6
BUDGET = 2_000
# An attack that searches within `epsilon` needs room to flip a flag, and to cross the table.
EPSILON = (0.5, 1, 4)


@dataclass(frozen=True)
class Subject:
    """An attack under test, with the kind of model and the norm that it can work with.

    Args:
        attack: The attack.
    """

    attack: Attack

    @property
    def kind(self) -> str:
        """The name of the built-in model to attack."""
        return "mlp" if self.attack.unmet_need(Traits(trees=True)) else "lgb"

    def skip_unless_label_only(self) -> None:
        if need := self.attack.unmet_need(Traits()):
            raise SkipTest(f"the check's model is a plain function, and the attack needs {need}")

    @property
    def searches(self) -> bool:
        """With a single query there is no promise of success."""
        return self.attack.budget > 1

    def skip_unless_it_searches(self) -> None:
        if not self.searches:
            raise SkipTest("an attack of one query need not succeed")

    def run(self, model: Any, table: Table, rows: Any = slice(ROWS), **options: Any) -> Result:
        """Attack some rows of a table, which is also the reference. Options go to `evaluate`."""
        frame, labels = table
        norm = "l2" if "l2" in self.attack.norms else self.attack.norms[0]
        usual = {"attack": self.attack, "budget": BUDGET, "norm": norm, "detectors": []}
        given: dict[str, Any] = usual | {"reference": table, "epsilon": EPSILON} | options
        return evaluate(model, frame.iloc[rows], labels.iloc[rows], **given)

    def on_mixed(self, classes: int = 2, **options: Any) -> Result:
        """`run` on the table that has every kind of column."""
        model, table = mixed_model(self.kind, classes), mixed_table(classes=classes)
        return self.run(model, table, schema=SCHEMA, **options)

    def within_limits(self, model: Any, rows: Any, **options: Any) -> Result:
        """`run` under LIMITS, in money if the attack can. An attack may refuse that schema."""
        options |= {"norm": "cost"} if "cost" in self.attack.norms else {}
        try:
            return self.run(model, mixed_table(), rows, schema=LIMITS, **options)
        except InputError as refusal:
            if isinstance(model, _Spy) and len(model.calls) > _count_setup_calls(rows):
                raise AssertionError("the attack refused the schema after it began") from refusal
            raise SkipTest(f"the attack refuses limits: {refusal}") from refusal


class _Spy:
    """The model of the mixed table as a plain function, which keeps the rows of each call.

    Args:
        scores: Whether it gives probabilities, not labels.
    """

    def __init__(self, scores: bool) -> None:
        self.scores = scores
        self.calls: list[pd.DataFrame] = []

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        self.calls.append(rows.copy())
        model = mixed_model("lgb")
        return model.predict_proba(rows) if self.scores else model.predict(rows)

    def get_attack_queries(self, result: Result) -> pd.DataFrame:
        """Return the rows that the attack sent, without those of set-up and of the checks."""
        start = int(result.metrics["rows_sent/setup"])
        return pd.concat(self.calls).iloc[start : start + int(result.metrics["rows_sent/attack"])]


def _count_setup_calls(rows: Any) -> int:
    """Return how often a run on `rows` under LIMITS calls the model before its attack."""
    spy = _Spy(scores=False)
    table = Labelled(*mixed_table())
    wrap_model(spy, table.take(rows), table, declaration=LIMITS)
    return len(spy.calls)


def results_are_valid_and_survive_saving(subject: Subject) -> None:
    result = subject.on_mixed(rows=slice(20))
    frame, labels = mixed_table()
    saved = pd.read_parquet(io.BytesIO(result.adversarial.to_parquet()))
    for name in saved.index:
        assert_valid(saved.loc[[name]], frame.loc[name], frame)
    wrong = mixed_model(subject.kind).predict(saved) != labels[saved.index]
    reported = result.rows["status"].isin(["evaded", "already_wrong"])
    assert wrong.equals(reported), "success is misreported"
    least = 0.9 if subject.searches else 0.05
    assert result.metrics["success_rate"] >= least, "it rarely succeeds"


def every_query_is_valid_and_counted(subject: Subject) -> None:
    subject.skip_unless_label_only()
    frame, labels = mixed_table()
    for position in np.flatnonzero(mixed_model("lgb").predict(frame) == labels)[:2]:
        spy = _Spy(subject.attack.scores)
        result = subject.run(spy, (frame, labels), [position], schema=SCHEMA, budget=300)
        queries = spy.get_attack_queries(result)
        assert_valid(queries, frame.iloc[position], frame)
        assert len(queries) == result.rows["queries"].sum() <= 300, "queries are miscounted"


def every_query_is_within_the_limits(subject: Subject) -> None:
    subject.skip_unless_label_only()
    frame, labels = mixed_table()
    is_right = mixed_model("lgb").predict(frame) == labels
    for kind in (frame["score"].isna(), frame["job"] == "tutor", frame["job"] == "smith"):
        position = np.flatnonzero(is_right & kind)[0]
        spy = _Spy(subject.attack.scores)
        result = subject.within_limits(spy, [position], budget=100)
        assert_within_limits(spy.get_attack_queries(result), frame.iloc[position])


def results_are_within_the_limits_and_priced(subject: Subject) -> None:
    result = subject.within_limits(mixed_model(subject.kind), slice(12))
    assert "unconfirmed" not in set(result.rows["status"]), "an evasion failed the final check"
    assert result.rows["success"].any() or not subject.searches, "it never succeeds"
    for name, cost in result.rows["cost"].dropna().items():
        after, before = result.adversarial.loc[[name]], result.original.loc[name]
        assert_within_limits(after, before)
        assert np.isclose(cost, money(after, before).item()), "the cost is misreported"


def columns_match_by_name(subject: Subject) -> None:
    frame, labels = mixed_table()
    shuffled = frame[frame.columns[::-1]].assign(note="not for the model")
    result = subject.run(mixed_model(subject.kind), (shuffled, labels), schema=SCHEMA)
    assert list(result.adversarial) == list(shuffled), "the columns came back in another order"
    pd.testing.assert_frame_equal(result.adversarial[frame.columns], subject.on_mixed().adversarial)


def finds_a_single_bit(subject: Subject) -> None:
    subject.skip_unless_it_searches()
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 10))).add_prefix("bit")
    table = frame, frame["bit3"]
    result = subject.run(fit(subject.kind, *table), table, budget=10_000)
    assert (result.rows["l0"] == 1).all(), "it changed more than the one bit that matters"


def units_do_not_matter(subject: Subject) -> None:
    distances = []
    for scale in (1, 128):
        frame = pd.DataFrame(np.random.default_rng(0).random((400, 4)), columns=list("abcd"))
        labels = (frame["a"] + frame["b"] > 1).astype(int)
        frame["a"] *= scale
        schema = {"features": {"a": {"step": scale / 2**20}}}
        model = fit(subject.kind, frame, labels)
        distances.append(subject.run(model, (frame, labels), schema=schema).distances)
    assert np.allclose(distances[0], distances[1], rtol=1e-3), "units changed the distances"


def hopeless_rows_end_with_the_right_status(subject: Subject) -> None:
    frame, labels = mixed_table()
    model = mixed_model(subject.kind)
    unmoved = {"not_found", "proven_robust", "already_wrong"}
    frozen = subject.run(model, (frame, labels), schema={"features": {"*": {"mutable": False}}})
    assert set(frozen.rows["status"]) <= unmoved
    assert frozen.adversarial.equals(frozen.original)
    flipped = pd.Series(model.predict(frame)).map({"good": "bad", "bad": "good"})
    wrong = subject.run(model, (frame, flipped))
    assert set(wrong.rows["status"]) == {"already_wrong"}
    assert not wrong.rows["queries"].any()


def a_constant_model_is_never_evaded(subject: Subject) -> None:
    subject.skip_unless_label_only()
    answer = 0.9 if subject.attack.scores else "good"
    constant = subject.run(lambda rows: np.full(len(rows), answer), mixed_table())
    assert set(constant.rows["status"]) == {"not_found", "already_wrong"}


def rows_without_a_start_fail_alone(subject: Subject) -> None:
    subject.skip_unless_it_searches()
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"open": np.arange(600) % 2, "x": random.random(600), "y": random.random(600)}
    )
    labels = frame["open"] * (frame["x"] > 0.5)
    schema = {"features": {"open": {"mutable": False}}}
    result = subject.run(fit(subject.kind, frame, labels), (frame, labels), schema=schema)
    assert result.rows["success"].tolist() == [False, True] * (ROWS // 2)
    assert result.metrics["success_rate"] == 0.5


def more_budget_never_hurts(subject: Subject) -> None:
    distances = np.array([subject.on_mixed(budget=budget).distances for budget in (40, 300, 1_500)])
    no_farther = distances[1:] <= distances[:-1] * (1 + 1e-3)
    assert no_farther.all(), "a larger budget gave a larger distance"


def a_row_depends_only_on_itself_and_the_seed(subject: Subject) -> None:
    together = subject.on_mixed(n_jobs=2).adversarial
    on_one_core = subject.on_mixed(n_jobs=1).adversarial
    pd.testing.assert_frame_equal(on_one_core, together, check_exact=True)
    apart = subject.on_mixed(rows=[4, 1]).adversarial
    pd.testing.assert_frame_equal(apart, together.iloc[[4, 1]], rtol=1e-3)


def reaches_a_target_class(subject: Subject) -> None:
    result = subject.on_mixed(classes=3, target="great", rows=slice(20))
    evading = result.adversarial[result.rows["success"]]
    assert len(evading)
    assert (mixed_model(subject.kind, 3).predict(evading) == "great").all()


def works_on_images(subject: Subject) -> None:
    pixels = np.random.default_rng(0).random((400, 2, 4, 4), np.float32)
    frame = pd.DataFrame(pixels.reshape(400, -1)).add_prefix("p")
    labels = pd.Series(pixels[:, 0, 0, :2].sum(axis=1) > 1)
    schema = {"shape": [2, 4, 4], "features": {"*": {"min": 0, "max": 1}}}
    model = fit(subject.kind, frame, labels, [2, 4, 4])
    result = subject.run(model, (frame, labels), schema=schema)
    assert result.adversarial.stack().between(0, 1).all()
    assert (result.adversarial.dtypes == np.float32).all()
    assert result.rows["success"].any() or not subject.searches


CHECKS: list[Callable[[Subject], None]] = [
    results_are_valid_and_survive_saving,
    every_query_is_valid_and_counted,
    every_query_is_within_the_limits,
    results_are_within_the_limits_and_priced,
    columns_match_by_name,
    finds_a_single_bit,
    units_do_not_matter,
    hopeless_rows_end_with_the_right_status,
    a_constant_model_is_never_evaded,
    rows_without_a_start_fail_alone,
    more_budget_never_hurts,
    a_row_depends_only_on_itself_and_the_seed,
    reaches_a_target_class,
    works_on_images,
]


def check_attack(attack: str | Attack) -> dict[str, str]:
    """Run every check, and raise AssertionError at the first that the attack fails.

    Args:
        attack: A name or an Attack.

    Returns:
        The reason for each check that was skipped, by its name. Each is logged as well.
    """
    skipped = {}
    for check in CHECKS:
        try:
            check(Subject(as_attack(attack)))
        except SkipTest as reason:
            skipped[check.__name__] = str(reason)
            logging.getLogger(__name__).warning("Skipped %s: %s.", check.__name__, reason)
    return skipped
