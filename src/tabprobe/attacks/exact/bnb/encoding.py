"""A forest and a schema's rules as questions about variables, which all rows share."""

from collections.abc import Collection
from typing import Annotated

import numba
import numpy as np

from tabprobe.attacks.exact.bnb.rule_trees import Branch, Tree, rule_trees
from tabprobe.attacks.exact.bnb.variables import Variables
from tabprobe.base.struct import Flags, Floats, Ints, Struct
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.oracle.program import Program
from tabprobe.schema.clauses import split_rules
from tabprobe.schema.schema import Schema

Indices = Annotated[np.ndarray, numba.int32[::1]]
# A child below zero is a leaf: -1 minus its row in a table of gains. These two come first there,
# and then one row for each node of the forest.
ALLOWED, FORBIDDEN, FIRST_LEAF = -1, -2, -3


class Encoding(Struct):
    """Equal splits share one question, whose answer is whether a row goes right.

    Attributes:
        forest: The model's trees.
        columns: The columns that the variables set, one variable after another.
        column_start: Where each variable's columns begin.
        ordered: Per variable, whether it is a number.
        may_be_empty: Per variable, whether it is a group that may have no flag set.
        owner: Per column, its variable.
        tied: The dependent columns that move with their variable.
        relaxed: The other dependent columns.
        has_tied: Per variable, whether any dependent column moves with it.
        free: Per column, whether the attacker sets it.
        most_states: Room enough for the states of any row.
        most_values: Likewise for those of one variable that need whole rows.
        most_answers: Likewise for each such state's answer to each of its questions.
        asker: Per question, its variable.
        question_start: Where each variable's questions begin.
        source: Per question, a node of the forest, or -1 minus its place in `conditions`.
        conditions: The questions that rules ask.
        below: For a split on a variable's own number, the last value that goes left, or else NaN.
        above: Likewise the first value that goes right.
        question: Per inner node, its question.
        child: Per inner node, its left and its right child.
        roots: The first node of each tree of the forest, and then of each tree of a rule.
        rule: For each tree of a rule, the index of its clause in `Problem.clauses`.
    """

    forest: Forest
    columns: Ints
    column_start: Ints
    ordered: Flags
    may_be_empty: Flags
    owner: Ints
    tied: Ints
    relaxed: Ints
    has_tied: Flags
    free: Flags
    most_states: int
    most_values: int
    most_answers: int
    asker: Ints
    question_start: Ints
    source: Ints
    conditions: tuple[Program, ...]
    below: Floats
    above: Floats
    question: Indices
    child: Indices
    roots: Indices
    rule: Ints


def encode(forest: Forest, schema: Schema, off_formula: Collection[int]) -> Encoding:
    """The encoding for rows whose dependent columns, but for `off_formula`, obey their formulas."""
    variables, nodes = Variables.of(schema, off_formula), forest.nodes
    inner = np.flatnonzero(~nodes["leaf"])
    place = FIRST_LEAF - np.arange(len(nodes))
    place[inner] = np.arange(len(inner))
    child = place[np.column_stack([nodes["left"][inner], nodes["right"][inner]])].ravel()
    rules = _Rules(schema, variables, len(inner))

    splits = nodes[inner]
    column = splits["feature"].astype(int)
    owner = variables.owner[column]
    direct = variables.ordered[owner] & ~np.isin(column, variables.tied) & (splits["subset"] < 0)
    threshold = np.clip(splits["threshold"], -1e30, 1e30)
    below = np.where(direct, schema.grid.last_at_or_below(column, threshold), threshold)
    keys = np.stack([splits["missing_right"], splits["subset"], threshold, column, owner])
    order = np.lexsort(keys)
    first = np.diff(keys[:, order], axis=1, prepend=np.nan).any(axis=0)
    asking = order[first]
    split_question = np.empty(len(inner), int)
    split_question[order] = np.cumsum(first) - 1

    askers = np.array([*owner[asking], *(branch.variable for branch in rules.branches)], int)
    by_variable = np.argsort(askers, kind="stable")
    unset = np.full(len(rules.branches), np.nan)
    above = schema.grid.first_above(column[asking], threshold[asking])
    question = np.concatenate([split_question, len(asking) + np.arange(len(unset))])
    asked = np.bincount(askers, minlength=len(variables.columns))
    listed = [len(own) + len(schema.features[own[0]].levels or ()) for own in variables.columns]
    sizes = np.where(variables.ordered, asked, listed) + 2  # The original and a blank.
    has_tied = np.isin(np.arange(len(asked)), variables.owner[variables.tied])
    return Encoding(
        forest=forest,
        columns=np.concatenate(variables.columns),
        column_start=np.cumsum([0, *map(len, variables.columns)]),
        ordered=variables.ordered,
        may_be_empty=np.array([group in schema.at_most_one for group in variables.columns]),
        owner=variables.owner,
        tied=np.array(variables.tied, int),
        relaxed=np.setdiff1d([d.column for d in schema.dependents], variables.tied),
        has_tied=has_tied,
        free=schema.free,
        most_states=sizes.sum(),
        most_values=sizes[has_tied | ~variables.ordered].max(initial=1),
        most_answers=(sizes * asked)[~variables.ordered].sum(),
        asker=askers[by_variable],
        question_start=np.cumsum([0, *asked]),
        source=np.concatenate([inner[asking], -1 - np.arange(len(unset))])[by_variable],
        conditions=tuple(Program.of(branch.condition) for branch in rules.branches),
        below=np.concatenate([np.where(direct, below, np.nan)[asking], unset])[by_variable],
        above=np.concatenate([above, unset])[by_variable],
        question=np.argsort(by_variable)[question],
        child=np.concatenate([child, rules.child]),
        roots=np.concatenate([place[forest.roots], rules.roots]),
        rule=np.array(rules.rule, int),
    )


class _Rules:
    """The rules' trees as nodes that follow those of the forest."""

    def __init__(self, schema: Schema, variables: Variables, first_node: int) -> None:
        self.first_node = first_node
        self.branches: dict[Branch, int] = {}
        self.child: list[int] = []
        trees = [
            (index, tree)
            for index, clause in enumerate(split_rules(schema))
            for tree in rule_trees(clause.condition, variables)
        ]
        self.rule = [k for k, _ in trees]
        self.roots = [self._node(tree) for _, tree in trees]

    def _node(self, tree: Tree) -> int:
        if not isinstance(tree, Branch):
            return ALLOWED if tree else FORBIDDEN
        if tree not in self.branches:
            children = [self._node(side) for side in tree.sides]
            self.branches[tree] = self.first_node + len(self.branches)
            self.child += children
        return self.branches[tree]
