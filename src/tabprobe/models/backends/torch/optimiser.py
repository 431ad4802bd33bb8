"""Gradient descent in torch, for networks and for attacks on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil, cos, floor, pi

import torch
from torch import nn
from torch.optim.adam import adam

from tabprobe.base.errors import require_known
from tabprobe.base.progress import track
from tabprobe.models.backends.torch.precision import full_precision

Loss = Callable[[torch.Tensor], torch.Tensor]
"""Of a batch, given as row positions."""
RISING_SHARE = 0.3


def _cosine(done: float) -> float:
    return (1 + cos(pi * done)) / 2


def _one_cycle(done: float) -> float:
    return _cosine(max(1 - done / RISING_SHARE, (done - RISING_SHARE) / (1 - RISING_SHARE)))


SCHEDULES: dict[str, Callable[[float, int], float]] = {
    "constant": lambda epoch, epochs: 1.0,
    "cosine": lambda epoch, epochs: _cosine(floor(epoch) / epochs),
    "one_cycle": lambda epoch, epochs: _one_cycle(epoch / epochs),
}
"""The share of the highest learning rate, at some point between epochs."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable torch code that leaves the caller's random state alone."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


class _Adam:
    """The state for torch's functional Adam. `torch.optim.Adam` imports dynamo and triton."""

    def __init__(self, module: nn.Module, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        # Per parameter: itself, its first and second moments, and its step count.
        self.states = [
            (
                weights,
                torch.zeros_like(weights),
                torch.zeros_like(weights),
                weights.new_zeros((), dtype=torch.float32),
            )
            for weights in module.parameters()
        ]

    @torch.no_grad()
    def apply_gradients(self, learning_rate: float) -> None:
        states = [state for state in self.states if state[0].grad is not None]
        parameters, first_moments, second_moments, step_counts = map(
            list, zip(*states, strict=True)
        )
        adam(
            params=parameters,
            grads=[parameter.grad for parameter in parameters],
            exp_avgs=first_moments,
            exp_avg_sqs=second_moments,
            max_exp_avg_sqs=[],
            state_steps=step_counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


def minimise(
    loss: Loss,
    module: nn.Module,
    rows: int,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
    schedule: str = "constant",
) -> None:
    """Train a module with Adam, and leave it in evaluation mode.

    Args:
        loss: Gives the loss of the rows at some positions.
        module: Holds the weights.
        rows: The number of training rows.
        epochs: Passes over them.
        batch_size: Rows per step.
        learning_rate: Adam's rate.
        weight_decay: Adam's weight decay.
        schedule: The rate is `constant`, falls along a `cosine`, or rises first in `one_cycle`.
    """
    optimiser = _Adam(module, weight_decay)
    steps = ceil(rows / batch_size)
    require_known(schedule, SCHEDULES, "schedule")
    share = SCHEDULES[schedule]
    module.train()
    with full_precision(next(module.parameters()).device):
        for epoch in track(range(epochs), "Training a network"):
            for step, batch in enumerate(torch.randperm(rows).tensor_split(steps), epoch * steps):
                value = loss(batch)
                module.zero_grad()
                value.backward()
                optimiser.apply_gradients(learning_rate * share(step / steps, epochs))
    module.eval()
