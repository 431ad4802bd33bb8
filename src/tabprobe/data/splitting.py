"""Dividing rows between the test, the target's training and the attacker."""

import warnings
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.data.balance import oversampled
from tabprobe.data.labels import FOR_A_REGRESSOR

MAX_FOLD_COUNT = 20

Halves = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Splitter:
    """Divides row positions.

    Args:
        labels: Every row's label.
        groups: Every row's group, if groups must stay together.
        seed: For the random draws.
    """

    labels: pd.Series
    groups: np.ndarray | None
    seed: int

    def divide(self, rows: np.ndarray, share: float) -> Halves:
        """Stratified by class, with each group on one side. The second part holds `share`."""
        from sklearn.model_selection import train_test_split

        if not isinstance(share, Real) or not 0 < share < 1:
            raise InputError(f"a fraction in dataset.split must lie between 0 and 1, not {share!r}")
        labels = self.labels.iloc[rows]
        counts = labels.value_counts()
        if counts.min() < 2 or min(share, 1 - share) * len(rows) < len(counts):
            raise InputError(
                f"class {counts.index[-1]!r} has too few rows to split into training and "
                f"test rows. {FOR_A_REGRESSOR}"
            )
        if self.groups is None:
            first, second = train_test_split(
                rows, test_size=share, stratify=labels, random_state=self.seed
            )
            return np.sort(first), np.sort(second)
        is_second = self._select_groups(labels, self.groups[rows], share)
        return rows[~is_second], rows[is_second]

    def _select_groups(self, labels: pd.Series, groups: np.ndarray, fraction: float) -> np.ndarray:
        """Return a mask of whole groups that hold about `fraction` of the rows of each class."""
        from sklearn.model_selection import StratifiedGroupKFold

        group_count = len(np.unique(groups))
        if group_count < 2:
            raise InputError("the column in dataset.split.group must have at least 2 values")
        max_fold_count = max(MAX_FOLD_COUNT, round(1 / min(fraction, 1 - fraction)))
        fold_count = Fraction(fraction).limit_denominator(max_fold_count).denominator
        fold_count = min(fold_count, group_count, labels.value_counts().max())
        splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=self.seed)
        with warnings.catch_warnings():  # Folds are merged, so each need not hold every class.
            warnings.filterwarnings("ignore", "The least populated class")
            folds = [fold for _, fold in splitter.split(groups, labels, groups) if len(fold)]
        mask = np.zeros(len(groups), bool)
        for fold in folds:
            is_closer = mask.sum() + len(fold) / 2 < fraction * len(groups)
            if is_closer and mask.sum() + len(fold) < len(groups):
                mask[fold] = True
        if not mask.any():
            mask[min(folds, key=len)] = True
        return mask

    def share_out(
        self, train: np.ndarray, attacker: float, oversample: bool, oversample_first: bool
    ) -> Halves:
        """The target's and the attacker's rows. An attacker with no share gets the target's."""

        def balanced(rows: np.ndarray) -> np.ndarray:
            return rows[oversampled(self.labels.iloc[rows], self.seed)] if oversample else rows

        if not attacker:
            return balanced(train), balanced(train)
        if oversample_first:
            return self.divide(balanced(train), attacker)
        first, second = self.divide(train, attacker)
        return balanced(first), balanced(second)
