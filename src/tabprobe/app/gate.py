"""The robustness that a user requires of a model, for CI."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np

from tabprobe.base.errors import InputError, require_known
from tabprobe.report import terms
from tabprobe.report.numbers import points
from tabprobe.results import checks
from tabprobe.results.baseline.paired import FIXED, PairedComparison
from tabprobe.results.result import Result
from tabprobe.schema.decimals import is_within

# Half of these, from the class that weighs most, give a 95% interval of about ±3 points.
GATE_ROWS = 2_000
COULD_TURN = " The interval holds that level, so other rows could turn this."
MISSED = (
    "Edits of one column evade rows that the attack missed, and take {}. Use a stronger attack."
)


@dataclass(frozen=True)
class Verdict:
    """What a gate makes of a result.

    Args:
        passed: Whether the model may go ahead.
        text: The outcome with its reasons, in whole sentences.
        metrics: The estimate and its interval, under `gate/`.
    """

    passed: bool
    text: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class Gate:
    """Passes a model whose robust accuracy is high enough, on an evaluation that can be believed.

    Args:
        distance: The size of edit, in the run's norm, that the model must withstand. Without one,
            `no_worse` is judged at each size that is compared with the baseline.
        min_robust_accuracy: The share of test rows that must withstand it, if any is required.
        no_worse: Whether that share must be at least the baseline's, at no cost in accuracy on
            other classes.
        tolerance: How far below the baseline's either may be.
    """

    distance: float | None
    min_robust_accuracy: float | None
    no_worse: bool = False
    tolerance: float = 0.0

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Gate | None:
        """From a run's settings, or None where those under `gate` ask for nothing."""
        if not isinstance(options := settings["gate"] or {}, Mapping):
            raise InputError(f"`gate` must be a mapping such as {{distance:0.1}}, not {options!r}")
        for key in options:
            require_known(key, [field.name for field in fields(cls)], "key in `gate`")
        defaults: dict[str, Any] = {"distance": None, "min_robust_accuracy": None}
        gate = cls(**{**defaults, **options})
        distance, level = gate.distance, gate.min_robust_accuracy
        if not isinstance(gate.no_worse, bool):
            raise InputError(f"gate.no_worse must be true or false, not {gate.no_worse!r}")
        if gate.no_worse and settings["baseline"] is None:
            raise InputError("gate.no_worse needs baseline=FOLDER, an earlier run to compare with")
        if not _is_between(gate.tolerance, 0, 1) or (gate.tolerance and not gate.no_worse):
            raise InputError("gate.tolerance is a share from 0 to 1, and needs gate.no_worse=true")
        if distance is None and level is None:
            return gate if gate.no_worse else None
        has_level = _is_between(level, 0, 1) or (level is None and gate.no_worse)
        if not (has_level and _is_between(distance, 0, sys.float_info.max)):
            raise InputError(
                "a gate needs both gate.distance and gate.min_robust_accuracy, "
                "the latter from 0 to 1; or gate.no_worse=true"
            )
        return gate

    def judge(self, result: Result) -> Verdict:
        """Where the result has proofs, only proven rows count as robust.

        Args:
            result: A finished evaluation.
        """
        sizes = self._sizes(result)
        findings = [self._level(result, sizes[0])] if self.min_robust_accuracy is not None else []
        if self.no_worse:
            findings += [self._change(result, sizes), *self._find_accuracy_loss(result, sizes)]
        findings.sort(key=lambda finding: finding.passed)
        doubts = list(self._doubts(result, max(sizes)))
        passed = all(finding.passed for finding in findings) and not doubts
        texts = [finding.text[0].upper() + finding.text[1:] for finding in findings]
        if doubts:
            sentences = ["Gate failed: the evaluation is suspect.", *doubts, *texts]
        else:
            sentences = [f"Gate {'passed' if passed else 'failed'}: {findings[0].text}", *texts[1:]]
        if not result.accuracy.has_proofs:
            sentences += _search(result)
        elif self.min_robust_accuracy is not None:
            sentences += _proofs(result, sizes)
        metrics = {name: value for own in findings for name, value in own.metrics.items()}
        return Verdict(passed, " ".join(sentences), metrics | {"gate/passed": float(passed)})

    def _level(self, result: Result, size: float) -> Verdict:
        level, proofs = self.min_robust_accuracy or 0.0, result.accuracy.has_proofs
        accuracy = result.robust_accuracy(size, certified=proofs)
        low, high = result.robust_accuracy_interval(size, certified=proofs)
        text = f"{_measure(result, size)} is not known."
        if not math.isnan(accuracy):
            text = (
                f"{_measure(result, size)} is {accuracy:.1%} "
                f"(95% interval {low:.1%} to {high:.1%}), and {level:.1%} is required."
            )
        if low < level < high:
            text += COULD_TURN
        metrics = _named("robust_accuracy", accuracy, low, high)
        return Verdict(_reaches(accuracy, level), text, metrics)

    def _change(self, result: Result, sizes: Sequence[float]) -> Verdict:
        """At the size, and by the count, where the new model does worst.

        Both runs are counted alike: by rows without a known evasion and, if both have proofs, by
        proven rows. Either count alone would credit a worse model for one side's undecided rows.
        """
        paired = _paired(result)
        if max(sizes) > paired.searched_within:
            return Verdict(False, f"{_measure(result, max(sizes))} is not known for both runs.", {})
        counts = product(sizes, (False, True) if paired.has_proofs else (False,))
        size, certified = min(counts, key=lambda count: paired.change(*count)[0])
        change, low, high = paired.change(size, certified)
        text = (
            f"{_measure(result, size)} is {paired.new.at(size, certified):.1%} against the "
            f"baseline's {paired.old.at(size, certified):.1%}, a change of {points(change)} points "
            f"(95% interval {points(low)} to {points(high)}), and {self._allowed_fall} is allowed."
        )
        if len(sizes) > 1:
            text += f" That is the worst of {len(sizes)} sizes."
        if low < -self.tolerance < high:
            text += COULD_TURN
        if certified:
            text += " Both figures count only the rows that are proven robust."
        elif paired.new.has_proofs:
            text += " Both figures count the rows for which no evasion was found."
        return Verdict(_reaches(change, -self.tolerance), text, _named("change", change, low, high))

    def _find_accuracy_loss(self, result: Result, sizes: Sequence[float]) -> list[Verdict]:
        """Return a failed Verdict if accuracy on some classes fell by more than `tolerance`."""
        paired = _paired(result)
        weakened = (change for size in sizes for change in paired.compare_weakened_classes(size))
        for accuracy in (*paired.other_classes, *weakened):
            if _reaches(accuracy.change + accuracy.margin, -self.tolerance):
                continue
            if math.isnan(accuracy.new):
                text = f"{accuracy.subject} is not known, as the test rows lack a class."
            else:
                text = (
                    f"{accuracy.subject} is {accuracy.new:.1%} against the baseline's "
                    f"{accuracy.old:.1%}, and {self._allowed_fall} is allowed."
                )
            return [Verdict(False, text, {"gate/other_classes_change": accuracy.change})]
        return []

    @property
    def _allowed_fall(self) -> str:
        return f"a fall of {100 * self.tolerance:g} points" if self.tolerance else "no fall"

    def _doubts(self, result: Result, size: float) -> Iterator[str]:
        """Those that could make robustness look higher than it is.

        Few rows show in the interval, and loose bounds or waived rules only lower the estimate.
        """
        if size > result.searched_within:
            yield (
                f"The attack searched only within {result.searched_within:g}; "
                f"give epsilon={size:g}."
            )
        if not result.is_finished:
            yield "The run was stopped before all rows were attacked."
        # This measures the weak spots, which adds a failed check if it raises.
        missed = list(self._missed(result))
        for check in result.checks:
            # No search is needed at a distance of 0.
            if check.fails_gate and (size > 0 or check.name != checks.SETTLED):
                prefix = f"{check.name}: not checked. " if check.is_inconclusive else ""
                yield prefix + check.detail
        yield from missed
        if self.no_worse:
            yield from (paired := _paired(result)).doubts
            if not paired.old.withstands(min(self._sizes(result))).any():
                yield "No row of the baseline holds at that size, so no model could be worse."
            if paired.search_doubts and self._depends_on_unproven_rows(result):
                yield "The comparison rests on rows that are not proven."
                yield from paired.search_doubts
            if self._depends_on_inferred_limits(result):
                yield (
                    "The comparison rests on evasions outside the baseline's inferred limits. "
                    "Declare those limits, and run the baseline again with the same schema."
                )

    def _depends_on_inferred_limits(self, result: Result) -> bool:
        """Whether `no_worse` would fail without the baseline's evasions outside its schema.

        This run may have declared the same limits, and then no edit beyond them was tried.
        """
        paired = _paired(result)
        in_schema = replace(paired, old=paired.old.drop_out_of_schema_evasions())
        return any(
            _reaches(paired.change(size)[0], -self.tolerance)
            and not _reaches(in_schema.change(size)[0], -self.tolerance)
            for size in self._sizes(result)
        )

    def _depends_on_unproven_rows(self, result: Result) -> bool:
        """Whether `no_worse` would fail if the new model's unproven rows were all evaded."""
        paired = _paired(result)
        return any(
            _reaches(paired.change(size)[0], -self.tolerance)
            and not _reaches(paired.new.at(size, True) - paired.old.at(size), -self.tolerance)
            for size in self._sizes(result)
        )

    def _missed(self, result: Result) -> Iterator[str]:
        """A model must not pass on rows for which its own report shows an evasion."""
        if not (spots := result.weak_spots):
            return
        proofs, level = result.accuracy.has_proofs, self.min_robust_accuracy
        # In a very large run, each studied row stands for several attacked rows.
        scale = result.attacked.sum() / spots.rows
        for size in self._sizes(result):
            missed = is_within(spots.single_edit_distances, size) & result.withstands(size)
            counted = missed & result.withstands(size, proofs)
            if proofs and counted.any():
                yield f"Edits of one column evade {counted.sum():,} rows that were proven robust."
            lost = scale * (result.weights @ counted)
            accuracy = result.robust_accuracy(size, proofs)
            if level is not None and _reaches(accuracy, level) > _reaches(accuracy - lost, level):
                yield MISSED.format(f"the figure down to {max(0, accuracy - lost):.1%}")
            if self.no_worse:
                yield from self._not_fixed(_paired(result), scale * missed, size)

    def _not_fixed(
        self, paired: PairedComparison, missed: np.ndarray, size: float
    ) -> Iterator[str]:
        """Only gains are taken back: where both seem to hold, the baseline may be no better."""
        fixed = paired.outcomes(size) == FIXED
        change = paired.change(size)[0]
        left = change - paired.old.weights @ (fixed * missed)
        if _reaches(change, -self.tolerance) > _reaches(left, -self.tolerance):
            yield MISSED.format(f"the change down to {points(left)} points")

    def _sizes(self, result: Result) -> Sequence[float]:
        return _paired(result).sizes if self.distance is None else [self.distance]


def _reaches(figure: float, level: float) -> bool:
    return bool(figure >= level - 1e-12)


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def _paired(result: Result) -> PairedComparison:
    if result.baseline is None:
        raise InputError("a gate with `no_worse` needs a run with a `baseline`")
    return result.baseline


def _named(name: str, *figures: float) -> dict[str, float]:
    names = (f"gate/{name}{end}" for end in ("", "_low", "_high"))
    return dict(zip(names, figures, strict=True))


def _measure(result: Result, size: float) -> str:
    where = terms.size(result, size) if result.norm == "cost" else f"distance {size:g}"
    return f"{terms.share_that_holds(result)} at {where}"


def _proofs(result: Result, sizes: Sequence[float]) -> list[str]:
    def unproven(size: float) -> int:
        return int((result.withstands(size) & ~result.withstands(size, True)).sum())

    sentences = ["Only rows proven robust at that distance, within the schema's bounds, count."]
    if count := unproven(size := max(sizes, key=unproven)):
        sentences.append(
            f"{count:,} rows were neither evaded nor proven; with them it would be "
            f"{result.robust_accuracy(size):.1%}{f' at {size:g}' * (len(sizes) > 1)}."
        )
    return sentences


def _search(result: Result) -> list[str]:
    sentences = ["This rests on search alone, so the true figure may be lower."]
    for check in result.checks:
        if check.name == checks.SETTLED and check.state == "skipped" and not check.fails_gate:
            sentences.append(check.detail)
    if result.study is None:
        sentences.append("No edits of single columns were tried to check the search.")
    if result.model.traits.is_provable:
        sentences.append("attack=exact gives proofs for this model.")
    return sentences
