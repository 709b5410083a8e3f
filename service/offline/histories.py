"""A file's series placed on their grids, ready to be replayed."""

from dataclasses import dataclass

import numpy as np

from motecast.models.arrays import Integers
from motecast.models.forecaster import Observations
from motecast.service.engine.running import now
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.draft import Draft
from motecast.service.series.history import delivery_of
from motecast.service.series.record import Definition
from motecast.service.series.rows import NO_ROWS, Rows
from motecast.service.series.settings import Settings
from motecast.service.series.stepping import new_carry, step_through
from motecast.service.tables.table import TableSeries


@dataclass(frozen=True)
class History:
    id: str
    definition: Definition
    rows: Rows  # in order, each stamp once
    steps: Integers  # of each row
    notes: list[str]

    @classmethod
    def of(cls, series: TableSeries, settings: Settings, first_line: int = 2) -> "History":
        receipt = Receipt()
        try:
            draft = Draft(Definition(settings), NO_ROWS).delivered(series.history, receipt, now())
        except MotecastError as error:
            raise InvalidError(f"series {series.id!r}: {error}") from None
        notes = receipt.notes + [
            f"Line {first_line + row} is left out: {reason}." for row, reason in receipt.rejected[:5]
        ]
        if len(receipt.rejected) > 5:
            notes.append(f"{len(receipt.rejected) - 5} more rows are left out.")
        if draft.definition.grid is None:
            raise InvalidError(f"series {series.id!r} has too few rows to show its step; it needs two, or --freq")
        return cls(series.id, draft.definition, draft.rows, draft.definition.steps_of(draft.rows.stamps), notes)

    def observations(self) -> Observations:
        """One value a step, as a model sees them; the newest step counts as closed."""
        definition, closing = self.definition, self.placeholder(int(self.steps[-1]) + 1)
        rows, steps = Rows.joined([self.rows, closing]), np.append(self.steps, self.steps[-1] + 1)
        observed = step_through(definition, new_carry(len(definition.columns)), rows, steps)[1]
        return observed.part(slice(observed.steps.searchsorted(steps[-1])))

    def placeholder(self, step: int) -> Rows:
        """A row that only says that time has reached `step`."""
        definition = self.definition
        assert definition.grid
        values = np.full((1, len(definition.columns)), np.nan)
        if definition.settings.gaps == "zero":
            values[:, definition.target_columns] = 0.0
        return Rows.of(definition.grid.stamps_of(np.array([step])), np.zeros(1, np.int64), values)

    def between(self, after: int | None, until: int) -> Delivery:
        """The rows of the steps after one, up to another. A forecast made next starts at `until` + 1."""
        first = 0 if after is None else self.steps.searchsorted(after, side="right")
        end = self.steps.searchsorted(until, side="right")
        rows = self.rows[first:end]
        if end == first or self.steps[end - 1] < until:
            rows = Rows.joined([rows, self.placeholder(until)])
        return delivery_of(self.definition.columns, rows)
