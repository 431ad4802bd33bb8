"""What a person would call one column: a column, or a group of flags that are set together."""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from tabprobe.base.errors import listed
from tabprobe.schema.schema import Schema

MAX_SPARSE = 5


@dataclass(frozen=True)
class Fields:
    """The fields that an attacker can set.

    Args:
        schema: The threat model.
        members: The positions of each field's columns.
    """

    schema: Schema
    members: list[list[int]]

    @classmethod
    def of(cls, schema: Schema) -> Fields:
        """Those of a schema, in the order of its columns."""
        group_of = {j: group for group in schema.groups for j in group}
        editable = np.flatnonzero(schema.editable).tolist()
        members = dict.fromkeys(group_of.get(j, (j,)) for j in editable)
        return cls(schema, list(map(list, members)))

    def __len__(self) -> int:
        return len(self.members)

    def name(self, field: int) -> str:
        """A group is named by the start that its flags share, as in `job_*`."""
        names = list(map(str, self.schema.names[self.members[field]]))
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
        prefix = "".join(letters[0] for letters in shared)
        return f"{prefix}*" if len(names) > 1 and len(prefix) > 1 else listed(names, 3)

    def containing(self, columns: np.ndarray) -> np.ndarray:
        """The field of each of these columns."""
        field_of = {j: field for field, own in enumerate(self.members) for j in own}
        return np.array([field_of[j] for j in columns], int)

    def reliance(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """A (rows, fields) array of how much each edit rests on each field: 0 if it is unchanged.

        Each field of a sparse edit counts 1. Some attacks change every column a little, and there
        a field counts its change as a share of the largest.

        Args:
            before: The original rows, encoded.
            after: Their edits.
        """
        changes = self.schema.metric("l1").changes(before, after)
        sizes = np.column_stack([changes[:, own].max(axis=1) for own in self.members])
        is_dense = (sizes > 0).sum(axis=1, keepdims=True) > MAX_SPARSE
        return np.where(is_dense, sizes / sizes.max(axis=1, keepdims=True).clip(1e-300), sizes > 0)

    def locked(self, fields: list[int]) -> Schema:
        """The schema under which these fields keep their values, and all sizes are the same."""
        features = list(self.schema.features)
        for j in (j for field in fields for j in self.members[field]):
            features[j] = replace(features[j], max_change=(0.0, 0.0), blank=False)
        return replace(self.schema, features=tuple(features))
