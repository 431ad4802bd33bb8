"""The scores and margins that an oracle gives to an attack that declares them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tabprobe.base.compiled import internal
from tabprobe.base.hooks import Hook, call_hook
from tabprobe.models.backends.readout import Readout
from tabprobe.oracle.oracle import Oracle, judge

# A margin takes its sign from the label, also where the two part by rounding or by a vote.
LEAST_MARGIN = 1e-12


@contextmanager
def showing_scores(oracle: Oracle, readout: Readout | None) -> Iterator[None]:
    """Inside the block, `oracle` gives scores by this Readout, or gives none without one."""
    channel, queries = oracle.channel, oracle.channel.queries
    before = oracle.scores, oracle.margins, oracle.judge, channel.readout, queries.scored
    if readout:
        shape = oracle.capacity, readout.width
        oracle.scores, oracle.margins = np.full(shape, np.nan), np.full(oracle.capacity, -np.inf)
        oracle.judge, oracle.label_judge = _judge_with_scores.address, judge.address
        channel.readout, queries.outputs = readout, np.full(shape, np.nan)
    else:
        oracle.scores, oracle.margins = Oracle.defaults["scores"], Oracle.defaults["margins"]
        oracle.judge = judge.address
    queries.scored = bool(readout)
    try:
        yield
    finally:
        oracle.scores, oracle.margins, oracle.judge, channel.readout, queries.scored = before


@internal
def _past_rivals(logits: np.ndarray, goals: np.ndarray) -> float:
    """By how much the best of the goal classes beats the best of the others."""
    goal = rival = -np.inf
    for k in range(len(logits)):
        if goals[k]:
            goal = max(goal, logits[k])
        else:
            rival = max(rival, logits[k])
    return goal - rival


@internal
def _into_ranges(oracle: Oracle, output: float, goals: np.ndarray) -> float:
    """How far one score lies inside the goal ranges. It is negative outside them."""
    readout, cuts = oracle.channel.readout, oracle.channel.queries.cuts
    logit, gap, band = readout.logit(output), np.inf, 0
    for k in range(len(cuts)):
        band += output > cuts[k]
        if goals[k] != goals[k + 1]:
            gap = min(gap, abs(logit - readout.logit(cuts[k])))
    return gap if goals[band] else -gap


@Hook
def _judge_with_scores(oracle: Oracle, count: int) -> None:
    before = oracle.queries
    call_hook(oracle.label_judge, oracle, count)
    readout, queries = oracle.channel.readout, oracle.channel.queries
    goals, logits = oracle.criterion.goals[oracle.index], np.empty(readout.width)
    for i in range(count):
        outputs = queries.outputs[i]
        if i >= oracle.queries - before or np.isnan(outputs[0]):
            oracle.scores[i, :], oracle.margins[i] = np.nan, -np.inf
            continue
        readout.read(outputs, logits, oracle.scores[i])
        if len(queries.cuts):
            margin = _into_ranges(oracle, outputs[0], goals)
        else:
            margin = _past_rivals(logits, goals)
        fooled = oracle.fooled[i]
        oracle.margins[i] = max(margin, LEAST_MARGIN) if fooled else min(margin, -LEAST_MARGIN)
