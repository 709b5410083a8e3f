"""What a file holds, once it has been read."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.series.delivery import Delivery
from motecast.service.series.local_time import instants_of
from motecast.service.series.rows import LOCAL, Rows

_MOST_NAMES = 8
_MOST_REJECTIONS = 5


class PlannedFuture(NamedTuple):
    """The covariates of the rows after a series' last value."""

    stamps: Integers  # in the order of the history
    is_local: bool  # the stamps are wall-clock times
    values: dict[str, list[float | str | None]]  # only the covariates that have some

    def known(self, past_only: tuple[str, ...]) -> dict[str, list[float | str | None]]:
        return {name: values for name, values in self.values.items() if name not in past_only}

    def instants(self, zone: str) -> Integers:
        """The stamps in a series of this zone."""
        rows = Rows.of(self.stamps, np.full(len(self.stamps), LOCAL * self.is_local), np.zeros((len(self.stamps), 0)))
        return instants_of(rows, zone, rows[:0], is_event=False)[0]


@dataclass(frozen=True)
class TableSeries:
    id: str
    history: Delivery  # in the file's order, or reversed if that is newest first; positions count from the header
    future: PlannedFuture | None = None


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


@dataclass(frozen=True)
class Understanding:
    """How the file was read."""

    format: str
    layout: str
    roles: dict[str, list[str]]  # the columns of each role: time, id, event id, values, covariates, ignored
    date_format: str
    decimal_mark: str
    skipped: list[str]  # titles, totals and footers

    def lines(self) -> list[str]:
        facts = {
            "format": self.format,
            "layout": self.layout,
            **{role: some_of(names) for role, names in self.roles.items()},
            "date format": self.date_format,
            "decimal mark": self.decimal_mark,
            "skipped": some_of(self.skipped),
        }
        return [f"{label.capitalize()}: {fact}" for label, fact in facts.items() if fact]


@dataclass(frozen=True)
class Table:
    series: list[TableSeries]
    understood: Understanding
    rejections: list[tuple[int, str]] = field(default_factory=list)  # position, and a reason that names the line
    first_line: int = 2  # the line of position 0

    def line_of(self, position: int) -> int:
        return self.first_line + int(position)

    def remarks(self) -> list[str]:
        """What may be a slip."""
        ignored, skipped = self.understood.roles["ignored"], self.understood.skipped
        said = [f"Ignored columns: {some_of(ignored)}."] if ignored else []
        said += [f"Skipped {some_of(skipped)}."] if skipped else []
        spellings = {each.id.casefold(): each.id for each in self.series}
        if alike := [each.id for each in self.series if spellings[each.id.casefold()] != each.id]:
            said.append(f"Kept apart from ids that differ only in letter case: {some_of(alike)}.")
        return said

    def warnings(self) -> list[str]:
        """The remarks, a few of the rejected rows, and a count of the rest."""
        said = self.remarks()
        said += [f"Left out {reason}." for _, reason in self.rejections[:_MOST_REJECTIONS]]
        if len(self.rejections) > _MOST_REJECTIONS:
            said.append(f"Left out {len(self.rejections) - _MOST_REJECTIONS:,} more.")
        return said
