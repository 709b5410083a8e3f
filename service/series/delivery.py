"""What one request brings for one series, and the receipt for it."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Mask
from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_ID_LENGTH
from motecast.service.series.rows import FLAG_BITS, LOCAL

# A column that a row does not mention. Unlike null, it leaves a stored value alone.
_ABSENT_BITS = 0x7FF8_0000_0000_AB5E
ABSENT = float(np.int64(_ABSENT_BITS).view(np.float64))

SOLE_TARGET = ""  # the name of the target of a series whose y is a plain number


def is_absent(values: Floats) -> Mask:
    return np.asarray(values.view(np.int64) == _ABSENT_BITS)


def checked_id(series_id: object) -> str:
    if type(series_id) is not str or not 0 < len(series_id) <= MAX_ID_LENGTH:
        raise InvalidError(f"the id is {quoted(series_id)}; give text of 1 to {MAX_ID_LENGTH} characters")
    if not series_id.isprintable() and any(
        character < " " or "\ud800" <= character <= "\udfff" for character in series_id
    ):
        raise InvalidError(f"the id {quoted(series_id)} has a control character; leave it out")
    return series_id


def tag_of(is_local: bool, event_id: str | int | None) -> int:
    """A number of up to 56 bits stands for itself, so an id's hash can be sent in place of the id."""
    event = 0
    if event_id is not None:
        text = str(event_id)
        is_number = (
            text.isascii() and text.isdecimal() and len(text) < 18 and text == str(int(text)) and int(text) < 2**56
        )
        event = 1 + (int(text) if is_number else int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()))
    return event << FLAG_BITS | LOCAL * is_local


class Cells(NamedTuple):
    """One column of a delivery."""

    values: Floats  # numbers, or indices into `levels`
    levels: tuple[str, ...] | None = None  # for a category

    def listed(self) -> list[float | str | None]:
        """Numbers or levels, with None where missing."""
        levels = self.levels
        return [None if value != value else levels[int(value)] if levels else value for value in self.values.tolist()]


class Delivery(NamedTuple):
    positions: Integers  # of its rows in the request
    stamps: Integers  # wall-clock times where the tag says LOCAL
    tags: Integers
    targets: dict[str, Floats]
    covariates: dict[str, Cells]

    @classmethod
    def joined(cls, parts: Sequence["Delivery"]) -> "Delivery":
        """Deliveries of one form, end to end."""
        if len(parts) == 1:
            return parts[0]
        positions, stamps, tags, targets, covariates = zip(*parts, strict=True)
        return cls(
            np.concatenate(positions),
            np.concatenate(stamps),
            np.concatenate(tags),
            {name: np.concatenate([each[name] for each in targets]) for name in targets[0]},
            {
                name: Cells(np.concatenate([each[name].values for each in covariates]), cells.levels)
                for name, cells in covariates[0].items()
            },
        )

    def form(self) -> Hashable:
        """The names of its columns, and how its categories are coded."""
        if not self.covariates:
            return tuple(self.targets)
        return *self.targets, *((name, cells.levels) for name, cells in self.covariates.items())

    def take(self, which: slice | Integers | Mask) -> "Delivery":
        return Delivery(
            self.positions[which],
            self.stamps[which],
            self.tags[which],
            {name: values[which] for name, values in self.targets.items()},
            {name: Cells(cells.values[which], cells.levels) for name, cells in self.covariates.items()},
        )


@dataclass(slots=True)
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    corrected: int = 0
    removed: int = 0
    rejected: list[tuple[int, str]] = field(default_factory=list)  # position in the request, and reason
    notes: list[str] = field(default_factory=list)
    newest_stamp: int | None = None  # of the rows that were not rejected
    version: int | None = None
    anomaly_score: float | None = None

    def reject(self, positions: Iterable[int], reason: str) -> None:
        self.rejected.extend((int(position), reason) for position in positions)
