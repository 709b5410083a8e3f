"""Observations as they were posted: the rows of a series' log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motecast.models.arrays import Floats, Integers, Mask

# A row's tag holds two flags, and above them the hash of its event id, or 0.
LOCAL = 1  # its stamp came without a zone, so it moves if the series' zone does
MERGED = 2  # it stands for all the events of its step
FLAG_BITS = 2

_VALUES = 2


@dataclass(frozen=True, slots=True)
class Rows:
    """One 64-bit table, so that it is stored and compared as plain bytes: stamp, tag, then each column."""

    table: Integers

    @classmethod
    def of(cls, stamps: Integers, tags: Integers, values: Floats) -> "Rows":
        table = np.empty((len(stamps), _VALUES + values.shape[1]), np.int64)
        table[:, 0], table[:, 1], table[:, _VALUES:] = stamps, tags, values.view(np.int64)
        return cls(table)

    @classmethod
    def from_bytes(cls, content: bytes, columns: int) -> "Rows":
        return cls(np.frombuffer(content, np.int64).reshape(-1, _VALUES + columns))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return parts[0] if len(parts) == 1 else cls(np.concatenate([part.table for part in parts]))

    @property
    def stamps(self) -> Integers:
        return self.table[:, 0]

    @property
    def tags(self) -> Integers:
        return self.table[:, 1]

    @property
    def events(self) -> Integers:
        return self.tags >> FLAG_BITS

    @property
    def values(self) -> Floats:
        """[row, column]: a number, the index of a category's level, or NaN."""
        return self.table[:, _VALUES:].view(np.float64)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, which: slice | Integers | Mask) -> "Rows":
        return Rows(self.table[which])

    def order(self) -> Integers:
        """By stamp, then by event; rows that are alike in both keep their order."""
        return np.asarray(np.lexsort((self.events, self.stamps)))

    def widened(self, columns: int) -> "Rows":
        if columns == self.values.shape[1]:
            return self
        added = np.full((len(self), columns - self.values.shape[1]), np.nan)
        return Rows(np.hstack([self.table, added.view(np.int64)]))


NO_ROWS = Rows(np.zeros((0, _VALUES), np.int64))
