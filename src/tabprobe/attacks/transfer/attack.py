"""The transfer attack of Itzhakev and others (2024), and a stronger variant on trees."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tabprobe.attacks.base import Attack, Plan, as_attack
from tabprobe.attacks.transfer import surrogates
from tabprobe.attacks.transfer.committee import as_committee, craft_on_committee
from tabprobe.attacks.transfer.selectors import NEVER, Selector, as_selector
from tabprobe.base.clock import working_seconds
from tabprobe.base.presets import resolved_by
from tabprobe.base.progress import track
from tabprobe.base.settings import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from tabprobe.models.model import Traits
from tabprobe.models.training.targets import Trainer
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search

if TYPE_CHECKING:
    from tabprobe.models.backends.torch.network import Network


@dataclass(frozen=True, kw_only=True)
class Transfer(Attack):
    """Crafts each row on a model that the attacker trains, and asks the target once.

    The gradient method is that of Itzhakev and others (2024): Adam moves a growing set of columns
    to fool a surrogate network while the row's embedding stays near. The whittle method attacks a
    sum of tree ensembles.

    Args:
        budget: Queries per row, when the caller gives none.
        method: `gradient` or `whittle`.
        surrogate: The network's settings.
        selector: The model whose importances order the columns, or None for a random order.
        k: Columns added per round.
        n: How many of the most correlated columns join with each.
        max_features: The most columns that may change.
        steps: Steps of Adam per round.
        learning_rate: Adam's learning rate, in standard deviations.
        loss: `lead` to raise the goal's margin in logits, or `cross_entropy`.
        alpha: The weight of the distance between embeddings.
        margin: A row stops at this multiple of the network's usual margin on the attacker's rows.
        committee: The tree ensembles of the whittle method.
        committee_attack: The attack that is run on their sum.
        committee_margin: Like `margin`, for the committee.
        committee_queries: Queries to the committee per row.
    """

    method: Literal["gradient", "whittle"]
    surrogate: dict[str, Any] = resolved_by(surrogates.network_settings)
    selector: Trainer | None = resolved_by(as_selector)
    k: PositiveInt
    n: NonNegativeInt
    max_features: PositiveInt
    steps: PositiveInt
    learning_rate: PositiveFloat
    loss: Literal["lead", "cross_entropy"]
    alpha: NonNegativeFloat
    margin: NonNegativeFloat
    committee: tuple[Trainer, ...] = resolved_by(as_committee)
    committee_attack: Attack = resolved_by(as_attack)
    committee_margin: NonNegativeFloat
    committee_queries: PositiveInt

    def unmet_need(self, model: Traits) -> str | None:
        return "a goal that is the same for every row, not a `change`" if model.relative else None

    def plan(self, problem: Problem) -> Search:
        if self.method == "whittle":
            fits = [surrogates.surrogate_trees(problem, member) for member in self.committee]
            members, training = [model for model, _ in fits], sum(seconds for _, seconds in fits)
            attack = replace(self.committee_attack, budget=self.committee_queries)
            started = working_seconds()
            crafted, fooled = craft_on_committee(problem, members, attack, self.committee_margin)
        else:
            from tabprobe.attacks.relaxation import in_parts

            network, training = surrogates.surrogate_network(problem, self.surrogate)
            selector = Selector(problem, self.selector, self.k, self.n, self.max_features)
            training += selector.training_seconds
            wanted = self.margin * surrogates.usual_margin(network.scores(problem.attacker_rows))
            started = working_seconds()
            parts = [self._craft(part, network, selector, wanted) for part in in_parts(problem)]
            crafted, fooled = map(np.concatenate, zip(*parts, strict=True))
        crafting = (working_seconds() - started) / len(crafted)

        def search(oracle: Oracle) -> dict[str, bool]:
            oracle.ask(crafted[oracle.index])
            return {"surrogate_fooled": bool(fooled[oracle.index])}

        return Plan(search, {"training_seconds": training, "crafting_seconds_per_row": crafting})

    def _craft(
        self, problem: Problem, network: Network, selector: Selector, wanted: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Widens each row's set of columns until the surrogate is fooled by the wanted margin."""
        import torch
        from torch.nn.functional import cross_entropy

        from tabprobe.attacks.relaxation import Relaxation

        relaxed, module = Relaxation(problem, network), network.module
        seeds = map(problem.row_seed, range(len(problem.originals)))
        joins = np.array(list(map(selector.rounds, relaxed.movable, seeds, strict=True)))
        own = torch.tensor(problem.labels, device=network.device)
        embedded = module.embedding(relaxed.start).detach()
        offset = relaxed.zero_offset()
        optimiser = torch.optim.Adam([offset], self.learning_rate)
        best = problem.originals.copy()
        best_margin = np.full(len(joins), -np.inf)
        last_round = np.where(joins == NEVER, 0, joins).max(axis=1)
        for step in track(range((last_round.max() + 1) * self.steps), "Crafting"):
            rows, inputs = relaxed.forward(offset)
            embedding = module.embedding(inputs)
            logits = module.head(embedding)
            margin = relaxed.margin(logits)
            active = (best_margin < wanted) & (step // self.steps <= last_round)
            if not active.any():
                break
            changed = problem.schema.distances(problem.originals, rows, "l0")
            reached = margin.detach().cpu().numpy()
            better = active & (changed <= self.max_features) & (reached > best_margin)
            better &= step > 0
            best[better], best_margin[better] = rows[better], reached[better]
            gain = margin if self.loss == "lead" else cross_entropy(logits, own, reduction="none")
            drift = ((embedding - embedded).square().sum(dim=1) + 1e-12).sqrt()
            (gradient,) = torch.autograd.grad((self.alpha * drift - gain).sum(), offset)
            joined = joins[:, network.preprocessor.column] <= step // self.steps
            offset.grad = gradient * relaxed.tensor(joined)
            optimiser.step()
        return best, best_margin > 0
