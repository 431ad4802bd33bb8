"""Matching a model's own classes to the labels of the table."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.models.classifier import CLASSES_SETTING, comparable

Classes = Sequence[Any] | Mapping[Any, Any]
"""Labels in the order of a model's classes, or the label for each of its classes."""

STANDARD_ERRORS = 3


def in_sorted_order(labels: Any) -> list[Any]:
    """Numbers first, then text."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def spelling(label: Any) -> str:
    """What two labels share if they are the same: " yes" and "yes", or 1, 1.0, True and "1"."""
    if isinstance(label, float | bool | np.floating | np.bool_) and label % 1 == 0:
        return str(int(label))
    text = str(label).strip()
    return {"True": "1", "False": "0"}.get(text, text)


def stated_classes(classes: Any, seen: Collection[Any]) -> Classes:
    """The user's `classes`, checked, and spelt as the labels `seen` in the tables are."""
    if isinstance(classes, str) or not isinstance(classes, Collection):
        raise InputError(f"{CLASSES_SETTING} must be a list of labels, not {classes!r}")
    in_table = {spelling(label): label for label in seen}
    given = classes.values() if isinstance(classes, Mapping) else classes
    labels = [in_table.get(spelling(label), label) for label in given]
    if len(set(labels)) < len(labels) or not set(seen) <= set(labels):
        raise InputError(
            f"{CLASSES_SETTING} must hold each of the labels {listed(in_sorted_order(seen))} once, "
            f"not {listed(given)}"
        )
    return dict(zip(classes, labels, strict=True)) if isinstance(classes, Mapping) else labels


def classes_of_function(
    answer: np.ndarray, labels: Classes, ask_more: Callable[[], np.ndarray]
) -> np.ndarray:
    """The classes of a model that states none, in sorted order.

    Args:
        answer: Its labels for some rows.
        labels: The table's labels, or the label for each of its classes.
        ask_more: Gives its labels for further rows.
    """
    given = set(comparable(list(labels)).tolist())
    found = set(comparable(answer).ravel().tolist())
    if not given or (not found <= given and len(found) < len(given)):
        found |= set(comparable(ask_more()).ravel().tolist())
    if not given:  # A function that has only said no can presumably also say yes.
        return pd.Index(in_sorted_order({0, 1} if found <= {0, 1} else found)).to_numpy()
    counting = set(range(len(given)))
    if found <= given:
        own = given
    elif len(found) == len(given) > 1:
        own = found
    elif found <= counting:
        own = counting
    elif found == {-1} and len(given) == 2:
        own = {-1, 1}
    else:
        answered = set(map(spelling, found))
        own = found | {label for label in given if spelling(label) not in answered}
        if len(given) > 1 and len(own) == len(found) + len(given):
            raise _mismatch(list(labels), in_sorted_order(found))
    return pd.Index(in_sorted_order(own)).to_numpy()


def named_classes(
    own: np.ndarray, labels: Classes, in_order: bool, has_names: bool
) -> tuple[Any, ...]:
    """The table's label for each of the model's classes.

    Args:
        own: The model's classes.
        labels: The table's labels, or the label for each of the model's classes.
        in_order: Whether `labels` follow `own`. If not, they are sorted.
        has_names: Whether the model states its classes, so that other words would be a mistake.
    """
    known = own.tolist()
    if isinstance(labels, Mapping):
        stated = {spelling(key): label for key, label in labels.items()}
        if stated.keys() != set(map(spelling, known)):
            raise _mismatch(list(labels), known)
        return tuple(stated[spelling(key)] for key in known)
    as_many = len(labels) == len(known)
    same_words = own.dtype.kind in "OU" and set(known) == set(labels)
    if in_order and as_many and not same_words:
        return tuple(labels)
    for key in (lambda label: label, spelling):
        by_name = {key(label): label for label in labels}
        if len(by_name) == len(labels) and by_name.keys() <= set(map(key, known)):
            return tuple(by_name.get(key(label), label) for label in known)
    if as_many and (not has_names or known in ([-1, 1], list(range(len(known))))):
        return tuple(labels)
    raise _mismatch(labels, known)


def labels_by_name(labels: Sequence[Any], class_names: Sequence[str]) -> list[Any]:
    """The table's label for each class of a network. A class that it lacks keeps its own name.

    Args:
        labels: The table's labels, sorted. Each is a class's number or one of its names, unless
            there is one for every class.
        class_names: Per class, its names between commas.
    """
    classes_of = defaultdict(set)
    for number, names in enumerate(class_names):
        for name in (str(number), names, *names.split(",")):
            classes_of[_words(name)].add(number)
    matches = [classes_of[_words(label)] for label in labels]
    unclear = [label for label, own in zip(labels, matches, strict=True) if len(own) != 1]
    if unclear and len(labels) == len(class_names):
        return list(labels)
    if unclear or len(set().union(*matches)) < len(labels):
        raise InputError(
            f"each of the labels {listed(unclear or labels)} must be the name or the number of "
            f"one class of the network, such as {class_names[-1]!r} or {len(class_names) - 1}"
        )
    given = {min(own): label for label, own in zip(labels, matches, strict=True)}
    shared = {names for names in class_names if len(classes_of[_words(names)]) > 1}
    return [
        given.get(number, f"{names} ({number})" if names in shared else names)
        for number, names in enumerate(class_names)
    ]


def _words(label: Any) -> str:
    return spelling(label).casefold().replace("_", " ")


def _mismatch(labels: Sequence[Any], known: Sequence[Any]) -> InputError:
    return InputError(
        f"the labels ({listed(labels)}) do not match the model's classes ({listed(known)}); "
        f"give the label for each class in {CLASSES_SETTING}"
    )


def shown(own: np.ndarray, classes: Sequence[Any]) -> str:
    """The match in words, or nothing if each class goes by its own name."""
    pairs = list(zip(own.tolist(), classes, strict=True))
    if all(spelling(key) == spelling(label) for key, label in pairs):
        return ""
    return listed((f"{key} = {label}" for key, label in pairs), most=20)


def best_match(predicted: np.ndarray, truth: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` class positions, the one that it should stand for to be right most."""
    together = np.bincount(predicted * count + truth, minlength=count**2).reshape(count, count)
    if (together.diagonal() == together.max(axis=1)).all():
        return np.arange(count)
    from scipy.optimize import linear_sum_assignment

    # The small bonus keeps a class where it is, if moving it gains nothing.
    return linear_sum_assignment(together + np.eye(count) / (count + 1), maximize=True)[1]


def clearly_better(other: np.ndarray, predicted: np.ndarray, truth: np.ndarray) -> bool:
    """Whether `other` is right more often than chance explains, and not just on a common class."""
    gains = (other == truth).astype(int) - (predicted == truth)
    balanced = pd.Series(gains).groupby(truth).mean().sum()
    return bool(balanced > 0 and gains.sum() > STANDARD_ERRORS * np.sqrt(np.abs(gains).sum()))
