"""Scoring a batch of similar rows, as attacks send them.

Probes fill a tiny box, so most splits send the whole batch one way and cost one comparison. Where
a split cuts the box, the rows part as bit sets, 64 to an instruction.

A batch is a (features, count) array, with SIMD_WIDTH spare values after the last. Rows that differ
in which cells are blank are scored one by one.
"""

from typing import Any

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.models.backends.scores import margins
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.simd import (
    SIMD_WIDTH,
    aligned_zeros,
    ordered_bits,
    simd_above,
    simd_add,
)

WORDS = 8
BLOCK = WORDS * SIMD_WIDTH
MIN_ROWS_TOGETHER = 6
NO_LEAF = np.uint32(2**32 - 1)


@compiled
def batch_scores(forest: Forest, batch: np.ndarray) -> np.ndarray:
    """An (outputs, count) array of scores, padded to whole vectors."""
    return decisive_scores(forest, batch, forest.base[:0])


@compiled
def decisive_scores(forest: Forest, batch: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """`batch_scores`, summed again in the library's order near a tie or one of the `cuts`."""
    count, outputs = batch.shape[1], len(forest.base)
    together = count >= MIN_ROWS_TOGETHER
    padded = -(-count // SIMD_WIDTH) * SIMD_WIDTH if together else count
    scores = aligned_zeros(outputs * padded).reshape(outputs, padded)
    slack = 0.0
    for start in range(0, count if together else 0, BLOCK):
        summed = _add_up(forest, batch, start, min(count, start + BLOCK), scores)
        slack = max(slack, forest.rounding * summed / forest.divisor)
    row, own, gaps = np.empty(len(batch)), np.empty(outputs), margins(scores, cuts)
    for i in range(count):
        if not together or gaps[i] <= slack:
            for feature in range(len(row)):
                row[feature] = batch[feature, i]
            forest.score(row, own)
            for output in range(outputs):
                scores[output, i] = own[output]
    return scores


@compiled
def _extremes(values: np.ndarray) -> tuple[float, float]:
    """Compared as integers, because a loop over floats would not vectorise."""
    bits = values.view(np.int64)
    low = high = ordered_bits(bits[0])
    for i in range(len(bits)):
        low = min(low, ordered_bits(bits[i]))
        high = max(high, ordered_bits(bits[i]))
    low = np.int64(ordered_bits(low))
    high = np.int64(ordered_bits(high))
    return low.view(np.float64), high.view(np.float64)


@compiled
def _bounding_box(
    forest: Forest, batch: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """The box round the rows, and the set of rows at each level. Mixed blanks leave no box."""
    box = np.empty((len(batch), 2))
    at_level = np.zeros((forest.level_start[-1], WORDS), np.int64)
    for feature in range(len(batch)):
        values = batch[feature, start:stop]
        low, high = _extremes(values)
        if np.isnan(low - high) and _has_number(values):
            return box[:0], at_level
        box[feature, 0], box[feature, 1] = low, high
        first = forest.level_start[feature]
        if low < high and first < forest.level_start[feature + 1]:
            for i in range(len(values)):
                at_level[first + int(values[i]), i // SIMD_WIDTH] |= 1 << (i % SIMD_WIDTH)
    return box, at_level


@compiled
def _has_number(values: np.ndarray) -> bool:
    found = False
    for value in values:
        found |= not np.isnan(value)
    return found


@compiled
def _rows_in_subset(
    forest: Forest, node: Any, box: np.ndarray, at_level: np.ndarray, word: int
) -> int:
    row_bits = 0
    for level in range(int(box[node.feature, 0]), int(box[node.feature, 1]) + 1):
        if forest.members[node.subset, level]:
            row_bits |= at_level[forest.level_start[node.feature] + level, word]
    return row_bits


@compiled
def _add_up(forest: Forest, batch: np.ndarray, start: int, stop: int, scores: np.ndarray) -> float:
    """Fills in the scores, and gives a bound on the sizes of what any one of them sums."""
    nodes = forest.nodes
    values = forest.values
    words = -(-(stop - start) // SIMD_WIDTH)
    box, at_level = _bounding_box(forest, batch, start, stop)
    if not len(box):
        return np.inf
    shared, summed = forest.base.copy(), 0.0
    # Branches still to visit, each with the rows that took it. Entry 0 holds every row.
    pending = np.empty(forest.depth + 2, np.uint32)
    row_bits = np.zeros((forest.depth + 3, WORDS), np.int64)
    for word in range(words):
        left_over = stop - start - word * SIMD_WIDTH
        row_bits[0, word] = -1 if left_over >= SIMD_WIDTH else (1 << left_over) - 1
    for tree in range(len(forest.roots)):
        index = np.uint32(forest.roots[tree])
        top = 0
        first = forest.first_output[tree]
        largest, first_leaf = 0.0, NO_LEAF
        while True:
            node = nodes[index]
            if node.leaf:
                # All rows get a tree's first leaf, and those in other leaves the difference.
                for offset in range(values.shape[1]):
                    value = values[index, offset]
                    largest = max(largest, abs(value))
                    if first_leaf == NO_LEAF:
                        shared[first + offset] += value
                    elif value != values[first_leaf, offset]:
                        value -= values[first_leaf, offset]
                        cell = (first + offset) * scores.shape[1] + start
                        for word in range(words):
                            simd_add(scores, cell + word * SIMD_WIDTH, row_bits[top, word], value)
                top, first_leaf = top - 1, index if first_leaf == NO_LEAF else first_leaf
                if top <= 0:
                    summed += 2 * largest
                    break
                index = pending[top]
                continue
            low, high = box[node.feature, 0], box[node.feature, 1]
            if not low < high or (node.subset < 0 and not low <= node.threshold < high):
                index = node.right if forest.goes_right(node, low) else node.left
                continue
            here = max(top, 1)
            any_left = any_right = 0
            for word in range(words):
                if node.subset < 0:
                    cell = node.feature * batch.shape[1] + start + word * SIMD_WIDTH
                    right = simd_above(batch, cell, node.threshold)
                else:
                    right = _rows_in_subset(forest, node, box, at_level, word)
                arrived = row_bits[top, word]
                row_bits[here, word] = arrived & right
                row_bits[here + 1, word] = arrived & ~right
                any_right |= arrived & right
                any_left |= arrived & ~right
            if any_left and any_right:
                pending[here], top = node.right, here + 1
            elif any_left:
                for word in range(words):
                    row_bits[here, word] = row_bits[here + 1, word]
            index = node.left if any_left else node.right
    for output in range(len(shared)):
        totals, common, divisor = scores[output, start:stop], shared[output], forest.divisor
        summed += abs(forest.base[output])
        for i in range(len(totals)):
            totals[i] += common
        for i in range(len(totals) if divisor != 1 else 0):
            totals[i] /= divisor
    return summed
