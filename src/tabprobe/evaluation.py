"""`evaluate`: table and schema, model, attack, detectors, result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from pydantic import InstanceOf

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.audit import Audit
from tabprobe.base.errors import InputError, as_a_mistake, check_numbers, require_known
from tabprobe.base.parallel import workers
from tabprobe.base.presets import make
from tabprobe.base.progress import announce
from tabprobe.base.settings import (
    Fraction,
    JobCount,
    PositiveInt,
    Seed,
    UpperLimit,
    validate_arguments,
)
from tabprobe.base.store import Store
from tabprobe.data.labelled import convert_tables
from tabprobe.defenses.base import Defense
from tabprobe.detectors.base import Detector, Detectors, as_detectors
from tabprobe.hardening import Retraining
from tabprobe.inputs import Inputs
from tabprobe.models.inspection.kinds import is_function
from tabprobe.models.model import Traits
from tabprobe.oracle.aim import Aim
from tabprobe.oracle.learned import Learner
from tabprobe.planning import Allowance, check_rate, default_budget
from tabprobe.results.baseline.fairness import compared
from tabprobe.results.baseline.loading import Baseline, as_baseline
from tabprobe.results.baseline.rerun import Rerun
from tabprobe.results.result import Result
from tabprobe.results.robustness import as_sizes
from tabprobe.results.selection import Selection
from tabprobe.results.setup import Setup
from tabprobe.runner.checkpoint import Checkpoint, as_checkpoint
from tabprobe.runner.runner import Executor, check_executor
from tabprobe.schema.bands import bands_from
from tabprobe.schema.declaration import Declaration
from tabprobe.schema.distance import NORM_NAMES


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    reference: Any = None,
    schema: Declaration = None,
    attack: str | dict[str, Any] | Attack = "default",
    budget: PositiveInt | None = None,
    norm: str = "l2",
    target: Any = None,
    detectors: Detectors = ("ae", "iforest", "shap"),
    seed: Seed = 0,
    n_jobs: JobCount = -1,
    *,
    epsilon: float | Sequence[float] | None = None,
    baseline: str | Path | Result | Baseline | None = None,
    source: Any = None,
    bands: Mapping[Any, float] | None = None,
    goal: Mapping[str, float | str] | float | str | None = None,
    defense: str | InstanceOf[Defense] = "none",
    threshold: Fraction | None = None,
    classes: Sequence[Any] | None = None,
    attacker: Any = None,
    calibration: Any = None,
    select: InstanceOf[Selection] | None = None,
    learner: InstanceOf[Learner] | None = None,
    store: InstanceOf[Store] | None = None,
    executor: Executor = "auto",
    resume: str | Path | Checkpoint | None = None,
    weak_spots: bool = True,
    gate_distance: UpperLimit | None = None,
) -> Result:
    """Attack the rows `X`, and score what is found.

    Args:
        model: A fitted classifier or regressor, a torch module, or a function of a DataFrame.
        X: The rows to attack, as a pandas or polars DataFrame, an Arrow table or an array.
        y: Their true labels. Without any, the model's own decisions are attacked, right or wrong.
        reference: Benign rows for the schema, starting points and detectors, alone or in a pair
            with their labels.
        schema: The threat model, as a dict or a YAML path. What it leaves out is inferred.
        attack: A name, a mapping with a `name` and settings, or an Attack. The default is `exact`
            for at most 20 seconds where the model can be proven, and otherwise `whittle`.
        budget: Queries per row; by default the attack's own, and at most 1,000 for an Endpoint.
        norm: What "smallest" means: `l0`, `l1`, `l2`, `linf`, or `cost` in money.
        target: The class or band to reach; by default any other.
        detectors: Names of detectors, Detector objects, or a mapping of names to those.
        seed: With a row's content, it decides every random draw for that row.
        n_jobs: How many cores to use; -1 for all.
        epsilon: One size of edit or several, in that norm, at which to report robust accuracy.
        baseline: An earlier Result, or its folder. Its rows are found in `X` and attacked again,
            and `result.baseline` compares the two models on them.
        source: The only class or band to attack; by default all.
        bands: Names for ranges of the model's score, by their upper edges, which belong to them:
            `{"approve": 0.2, "review": 0.5, "decline": 1}`. They take the place of its classes.
        goal: What a regressor's prediction must do: `{"above": 500}`, `{"below": 100}`, or move
            either way by at least `{"change": "30%"}` or `{"change": 25}`.
        defense: A name or a Defense, which is applied before the attack.
        threshold: The probability from which a binary model answers its second class.
        classes: The labels in the order of the model's classes, where their names differ.
        attacker: The attacker's own rows, where they are not `reference`.
        calibration: Benign rows for detector thresholds; by default part of `reference`.
        select: Attack only a choice of `X`, all of which then serves as benign test rows.
        learner: The models behind `learned` columns.
        store: Where to reuse fitted detectors and surrogates from. By default nothing is written.
        executor: Where rows are searched: `auto`, `threads`, `processes`, `dask`, the address of
            a Dask scheduler, or a Dask client.
        resume: A folder to save finished rows in. If a stopped run left some there, it goes on.
        weak_spots: Whether the report measures them, which asks the model about further rows.
        gate_distance: The size of edit that the verdict is about, in place of the largest
            `epsilon`. The command sets it to `gate.distance`.
    """
    validate_arguments(evaluate, locals())
    attack, detectors = as_attack(attack), as_detectors(detectors)
    defense = make("defense", defense) if isinstance(defense, str) else defense
    budget = default_budget(model, attack) if budget is None else budget
    check_numbers(budget=budget, seed=seed, n_jobs=n_jobs)
    seed = int(seed)  # A narrow NumPy integer overflows where the rows' seeds are derived.
    sizes = as_sizes(epsilon)
    if isinstance(classes, str) or not isinstance(classes, Iterable | None):
        raise InputError(f"`classes` must be a list of labels, not {classes!r}")
    check_executor(executor)
    check_rate(model, executor)
    earlier = as_baseline(baseline)
    if earlier:
        sizes, select = sizes or earlier.epsilon, earlier.selection(select)
    tables = convert_tables((X, y), reference=reference, attacker=attacker, calibration=calibration)
    test = tables["test"]
    inputs = Inputs(
        test=test,
        reference=tables.get("reference", test),
        attacker=tables.get("attacker"),
        calibration=tables.get("calibration"),
        declaration=schema,
        threshold=threshold,
        classes=classes,
        bands=bands_from(bands, goal),
        source=source,
        epsilon=sizes,
        gate_distance=gate_distance,
        seed=seed,
        n_jobs=n_jobs,
        store=store or Store(),
    )
    allowance = Allowance.of(inputs, select, int(budget), detectors, defense, weak_spots)
    if is_function(model):
        announce(str(allowance))
    with as_a_mistake():
        wrapped = inputs.wrap_model(model)
    inputs = inputs.drop_rejected_rows(wrapped)
    try:
        check_pairing(wrapped.traits, attack, detectors, defense, norm)
    except InputError as error:
        raise InputError(f"{error}. Queries would run through {wrapped.route}.") from None
    if workers(n_jobs) > 1:
        attack.compile_ahead(defense.traits(wrapped.traits), norm)
    learner = learner or make("dependents", "default")
    problem = inputs.build_problem(wrapped, target, norm, int(budget), learner)
    describe = partial(
        Setup.of,
        model,
        attack,
        defense,
        source=source,
        reference=inputs.reference.frame,
        learner=learner,
    )
    ids, has_classes = test.frame.index, not inputs.attacks_decisions
    rerun = Rerun.of(earlier, problem, describe(problem), ids, has_classes) if earlier else None
    retraining = Retraining(inputs, defense, problem, Aim(source, target))
    if defense.retrains:
        wrapped = retraining.hardened()
        if inputs.attacks_decisions:  # They are the hardened model's now.
            problem = inputs.build_problem(wrapped, target, norm, int(budget), learner)
        problem = replace(problem, model=wrapped)
    if not sizes and (radius := attack.searches_within(problem)) < inf:
        problem = replace(problem, epsilon=(radius,))
    setup = describe(problem)
    audit = Audit(inputs, problem, attack, as_attack("whittle"), detectors, defense, select, setup)
    result = replace(audit, executor=executor, checkpoint=as_checkpoint(resume), rerun=rerun).run()
    result = compared(result, rerun.baseline) if rerun else result
    result = result if weak_spots else replace(result, study=None)
    if defense.retrains:
        result = retraining.judged(result, problem, attack, select)
    return allowance.noted_in(result) if is_function(model) else result


def check_pairing(
    model: Traits, attack: Attack, detectors: Mapping[str, Detector], defense: Defense, norm: str
) -> None:
    """Refuse an attack, detector or defence that does not fit the model, before any work.

    Args:
        model: What the model offers.
        attack: The attack.
        detectors: The detectors, by name.
        defense: The defence.
        norm: The run's norm.
    """
    require_known(norm, NORM_NAMES, "norm")
    need = "a detector" if defense.needs_detectors and not detectors else defense.unmet_need(model)
    if need:
        raise InputError(f"the {type(defense).__name__} defence needs {need}")
    attack.check(defense.traits(model), norm)
    for name, detector in detectors.items():
        if need := detector.unmet_need(model):
            raise InputError(f"the {name} detector needs {need}")
