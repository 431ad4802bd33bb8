"""One pass of an evaluation: choose rows, attack them, challenge the proofs, build the Result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tabprobe.attacks.auto import Auto
from tabprobe.attacks.base import Attack, Plan, StartingFrom
from tabprobe.attacks.default import Default
from tabprobe.attacks.transfer.surrogates import network_settings, surrogate_network
from tabprobe.base.clock import working_seconds
from tabprobe.defenses.base import Defense
from tabprobe.detectors.assessment import Monitoring
from tabprobe.detectors.base import Detector
from tabprobe.inputs import Inputs
from tabprobe.models.inspection.kinds import is_function
from tabprobe.oracle.problem import Problem
from tabprobe.results.assembly import assemble
from tabprobe.results.baseline.other_rows import misclassified_sample
from tabprobe.results.baseline.rerun import Rerun, broken_proofs
from tabprobe.results.challenge import counterexamples
from tabprobe.results.checks import MIN_QUERIES
from tabprobe.results.metrics import effort_metrics, performance_metrics
from tabprobe.results.outdated import OutdatedEvasions
from tabprobe.results.partial import partial_result
from tabprobe.results.result import Result
from tabprobe.results.robustness import typical_sizes
from tabprobe.results.selection import AttackSet, Selection, every_row
from tabprobe.results.setup import Setup
from tabprobe.results.truth import Truth
from tabprobe.results.weak_spots.study import Study
from tabprobe.runner import digests
from tabprobe.runner.checkpoint import Checkpoint
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.records import Record
from tabprobe.runner.runner import Executor, complete

Metrics = dict[str, float]
STAND_IN_BUDGET = 1_000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during the attack.

    Args:
        result: Holds the rows that had finished.
    """

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


@dataclass(frozen=True)
class Audit:
    """The parts of an evaluation, all built.

    Args:
        inputs: The user's tables.
        problem: That of all test rows, with the model before any defence wraps it.
        attack: The attack.
        search_attack: The attack that takes over if `attack` needs an engine that is withdrawn.
        detectors: The detectors to fit.
        defense: The defence.
        select: How to choose rows, or None for all.
        setup: The names of these parts.
        executor: Where rows are searched.
        checkpoint: Where progress is saved and taken up from, if anywhere.
        rerun: The baseline whose rows to attack in place of a choice, if any.
        refuted: How many proofs the model broke in an earlier pass.
    """

    inputs: Inputs
    problem: Problem
    attack: Attack
    search_attack: Attack
    detectors: Mapping[str, Detector]
    defense: Defense
    select: Selection | None
    setup: Setup
    executor: Executor = "auto"
    checkpoint: Checkpoint | None = None
    rerun: Rerun | None = None
    refuted: int = 0

    def run(self) -> Result:
        """Once the attack has begun, an error carries the finished rows as its `result`."""
        if self.checkpoint is None:
            return self._run_pass()
        guards = self.detectors if self.defense.needs_detectors else {}
        given: dict[str, object] = {
            "the attack": digests.compute_ungated_digest(self.attack.for_gate(None)),
            "the defence": (self.defense, guards),
        }
        is_bounded = np.isfinite(self.attack.searches_within(self.problem))
        if is_bounded and not self.rerun:  # With a baseline, it includes the gate's distance.
            given["`epsilon`"] = self.inputs.epsilon
        search = self._get_active_attacks(), self.problem.epsilon if is_bounded else ()
        settings = digests.of_settings(self.problem, given | {"the choice of rows": self.select})
        with self.checkpoint.opened(self.problem.model):
            self.checkpoint.require_same(settings, *digests.of_consequences(self.problem))
            self.checkpoint.set_search_digest(digests.digests({"search": search})["search"])
            inputs = replace(self.inputs, own_store=self.checkpoint.store)
            return replace(self, inputs=inputs)._run_pass()

    def _get_active_attacks(self) -> list[Attack]:
        """Return the attack, or those of its members that run on this model."""
        traits = self.defense.traits(self.problem.model.traits)
        if isinstance(self.attack, Default):
            return [self.attack.chosen(traits, self.problem.norm)]
        if isinstance(self.attack, Auto):
            members = (member for _, member in self.attack.members)
            return [member for member in members if member.fits(traits, self.problem.norm)]
        return [self.attack]

    def _run_pass(self) -> Result:
        model = self.problem.model
        monitoring = self.inputs.fit_detectors(self.detectors, model, self.select is not None)
        chosen, metrics = self._choose_rows(monitoring)
        test, scores = self.inputs.test, model.classifier.sample_scores
        truth = Truth(not self.inputs.attacks_decisions, test.labels, scores)
        within = self.attack.searches_within(chosen.problem)
        chosen = replace(chosen, truth=truth, searched_within=within)
        ledger = self._open_ledger(chosen)
        try:
            outdated = self._restore_outdated_rows(chosen, ledger)
            metrics |= self._attack_rows(ledger)
            records = outdated.merge_into(ledger.in_order())
            if self.refuted:
                records = [replace(record, certificate=None) for record in records]
            if self.rerun:
                records = self.rerun.replayed(chosen, records, test.frame)
            refuting = counterexamples(ledger.problem, records) | broken_proofs(records)
            refuting |= outdated.find_counterexamples(records)
            if not refuting:
                result = self._assemble(chosen, records, monitoring, metrics)
                return replace(result, notes=[*result.notes, *outdated.notes])
        except KeyboardInterrupt as error:
            raise Interrupted(self._partial(chosen, ledger, metrics)) from error
        except Exception as error:
            with suppress(Exception):  # The first error is the one to report.
                vars(error)["result"] = self._partial(chosen, ledger, metrics)
            raise
        return self._without_engine(refuting)._run_pass()

    def _open_ledger(self, chosen: AttackSet) -> Ledger:
        problem, checkpoint = chosen.to_attack, self.checkpoint
        if checkpoint is None:
            return Ledger(problem)
        if not self.refuted:
            rows = chosen.positions, chosen.attacked, chosen.start_positions
            checkpoint.require_same(digests.digests({digests.ATTACKED_ROWS_KEY: rows}))
        saved = checkpoint.begin_pass(2 if self.refuted else 1, problem.model)
        return Ledger(problem, checkpoint, saved)

    def _restore_outdated_rows(self, chosen: AttackSet, ledger: Ledger) -> OutdatedEvasions:
        """Confirm another version's saved evasions, and add to `ledger` those that are final."""
        if self.checkpoint is None:
            return OutdatedEvasions()
        saved = self.checkpoint.get_outdated_records(ledger.problem.model)
        original = self.inputs.test.frame.iloc[chosen.positions[chosen.attacked]]
        outdated = OutdatedEvasions.confirm(saved, ledger.problem, original)
        for index in sorted(outdated.final_indices - ledger.records.keys()):
            ledger.add(outdated.records[index])
        return outdated

    def _attack_rows(self, ledger: Ledger) -> Metrics:
        """Complete the ledger, and give the effort."""
        problem = ledger.problem
        started = working_seconds() - (self.checkpoint.seconds if self.checkpoint else 0)
        problem.model.classifier.tally.stage = "attack"
        search = self.attack.prepare(problem) if len(problem.originals) else self.attack.search
        complete(ledger, search, self.executor)
        problem.model.classifier.tally.stage = "checks"
        effort = effort_metrics(problem, working_seconds() - started)
        return effort | dict(search.metrics if isinstance(search, Plan) else {})

    def _assemble(
        self, chosen: AttackSet, records: list[Record], monitoring: Monitoring, metrics: Metrics
    ) -> Result:
        warnings = []
        if self.refuted:
            metrics = metrics | {"refuted_proofs": self.refuted}
            warnings.append(
                f"The model itself broke {self.refuted} proofs, so the compiled engine does not "
                "match it. All proofs were withdrawn, and its own predict was searched instead."
            )
        test = self.inputs.test.frame
        if self.rerun:
            chosen, records, others = self.rerun.split(chosen, records, test)
            baseline_epsilons = typical_sizes(self.rerun.baseline.run.accuracy.fooled_at)
        else:
            baseline_epsilons = ()
            others = misclassified_sample(self.problem, chosen, test.index)
        result = assemble(
            chosen,
            records,
            test,
            monitoring,
            metrics,
            warnings,
            others,
            baseline_epsilons=baseline_epsilons,
        )
        return replace(result, setup=self.setup, study=self._study(chosen.to_attack, metrics))

    def _study(self, problem: Problem, metrics: Metrics) -> Study | None:
        """Pixels are not columns to verify, and a pair's given start cannot have one locked."""
        if problem.schema.shape or problem.starts is not None:
            return None
        if not (len(problem.originals) and problem.schema.editable.any()):
            return None
        if not self.refuted and "training_seconds" not in metrics:
            return Study(problem, self.attack)
        # The attack would train a new surrogate for each locked column, or needs the withdrawn
        # engine. A search takes its place, but shows nothing without enough queries.
        if not is_function(problem.model.classifier.original):
            problem = replace(problem, budget=max(problem.budget, STAND_IN_BUDGET))
        return Study(problem, self.search_attack) if problem.budget >= MIN_QUERIES else None

    def _partial(self, chosen: AttackSet, ledger: Ledger, metrics: Metrics) -> Result:
        result = partial_result(chosen, ledger.in_order(), self.inputs.test.frame, metrics)
        return replace(result, setup=self.setup)

    def _choose_rows(self, monitoring: Monitoring) -> tuple[AttackSet, Metrics]:
        """The attack set, and the scores of the surrogate that it had to suit, if any."""
        test, plain = self.inputs.test.frame, self.problem.model
        model = self.defense.wrap(plain, monitoring.monitors, self.inputs.seed)
        problem = replace(self.problem, model=model)
        predicted = (
            model.predict(test, problem.criterion.edges)
            if self.defense.wraps
            else plain.classifier.on_sample
        )
        if self.rerun:
            return self.rerun.attack_set(problem, predicted), {}
        if self.select is None:
            return every_row(problem, predicted), {}
        if self.select.surrogate is None:
            return self.select.choose(problem, predicted, test.index, True), {}
        surrogate, _ = surrogate_network(problem, network_settings(self.select.surrogate))
        guessed = surrogate.scores(problem.originals).argmax(axis=1)
        chosen = self.select.choose(problem, predicted, test.index, guessed == problem.labels)
        return chosen, performance_metrics(problem.labels, guessed, len(model.classes), "surrogate")

    def _without_engine(self, refuting: dict[int, np.ndarray]) -> Audit:
        model = self.problem.model.without_engine("it broke a proof")
        fits = self.attack.fits(model.traits, self.problem.norm)
        return replace(
            self,
            problem=replace(self.problem, model=model),
            attack=StartingFrom(rows=refuting, then=self.attack if fits else self.search_attack),
            detectors={k: d for k, d in self.detectors.items() if not d.unmet_need(model.traits)},
            refuted=len(refuting),
        )
