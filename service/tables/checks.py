"""What a file leaves open until its settings are known: repeated times, single events, and absent rows."""

from dataclasses import replace

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.service.errors import InvalidError
from motecast.service.series.delivery import Cells, Delivery
from motecast.service.series.local_time import instants_of
from motecast.service.series.rows import FLAG_BITS, LOCAL, Rows
from motecast.service.series.settings import Settings
from motecast.service.tables.table import Table, TableSeries
from motecast.service.timeline.anchors import anchored_to_calendar, anchored_to_readings
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.inference import JITTER, infer_step
from motecast.service.timeline.stamps import HOUR
from motecast.service.timeline.zones import UTC, format_stamp

_AGGREGATE = "--aggregate sum|mean|last"
_RECENT = 2048  # stamps that show a series' step
_FEWEST = 8  # stamps from which a pattern can be told
_MOST_JUDGED = 200  # series; the habits of a file show in a sample


def _instants(rows: Delivery, settings: Settings) -> Integers:
    if settings.timezone == UTC:
        return rows.stamps
    bare = Rows.of(rows.stamps, rows.tags, np.zeros((len(rows.stamps), 0)))
    instants, is_real = instants_of(bare, settings.timezone, bare[:0], settings.aggregate is not None)
    # A time that the clocks skip is rejected later, and must not be taken for the hour after it.
    return np.where(is_real, instants, instants - 1)


def _refuse_repeats(table: Table, series: TableSeries, settings: Settings) -> None:
    rows = series.history
    if (rows.stamps[1:] > rows.stamps[:-1]).all():
        return
    instants, events = _instants(rows, settings), rows.tags >> FLAG_BITS
    order = np.lexsort((events, instants))
    repeats = np.flatnonzero(np.diff(instants[order]) == 0)
    one, other = order[repeats], order[repeats + 1]
    differs = events[one] != events[other]
    for values in rows.targets.values():
        differs |= (values[one] != values[other]) & ~(np.isnan(values[one]) & np.isnan(values[other]))
    if differs.any():
        pair = one[differs.argmax()], other[differs.argmax()]
        first, second = sorted(table.line_of(rows.positions[row]) for row in pair)
        hints = "" if "timezone" in settings.model_fields_set else "; if the clocks went back then, give --timezone"
        hints += "" if table.understood.roles["id"] else "; if they are of different series, give --id-column"
        raise InvalidError(
            f"lines {first} and {second} give series {series.id!r} different values at "
            f"{format_stamp(int(instants[pair[0]]), settings.timezone)}; "
            f"say how such rows combine with {_AGGREGATE}{hints}"
        )


def _placed(series: TableSeries, settings: Settings) -> tuple[Grid, Integers] | None:
    """A series' grid, and the newest stamps, which show it."""
    rows = series.history
    newest = np.argpartition(rows.stamps, -_RECENT)[-_RECENT:] if len(rows.stamps) > _RECENT else slice(None)
    stamps = np.unique(_instants(rows.take(newest), settings))
    if len(stamps) < (1 if settings.step else 2):
        return None
    step = settings.step or infer_step(stamps, settings.timezone, business_days=settings.gaps == "missing")
    anchored = anchored_to_calendar if settings.aggregate else anchored_to_readings
    return anchored(step, stamps, settings.timezone), stamps


def _is_irregular(grid: Grid, stamps: Integers, settings: Settings) -> bool:
    """Whether the stamps are the times of events, which keep no pace, or which crowd a declared step."""
    steps, gaps = grid.steps_nearest(stamps), np.diff(stamps)
    if settings.step:
        return bool(np.median(gaps) < 0.6 * grid.step.length and gaps.std() > 0.5 * gaps.mean())
    is_off = np.abs(stamps - grid.stamps_of(steps)) > JITTER * grid.step.length
    is_erratic = np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.3) < 0.5
    # Times that are rounded to the minute do lie on a grid, but leave nearly all of it empty.
    is_thin = grid.step.length < HOUR and len(steps) < 0.2 * (steps[-1] - steps[0])
    return bool(is_erratic and (is_thin or is_off.mean() > 0.2 or (np.diff(steps) == 0).mean() > 0.1))


def _values(series: TableSeries) -> Floats:
    return np.concatenate([values[~np.isnan(values)] for values in series.history.targets.values()])


def _refuse_doubts(table: Table, settings: Settings) -> None:
    asks_gaps = "gaps" not in settings.model_fields_set and settings.kind != "counter"
    sparse, has_zeros = (
        None,
        any((values == 0).any() for each in table.series for values in each.history.targets.values()),
    )
    for series in table.series[:: -(-len(table.series) // _MOST_JUDGED)]:
        if (placed := _placed(series, settings)) is None or len(placed[1]) < _FEWEST:
            continue
        grid, stamps = placed
        if not (settings.aggregate and settings.step) and _is_irregular(grid, stamps, settings):
            raise InvalidError(
                f"the times of series {series.id!r} are irregular, like those of single events; give the step to "
                f"forecast, such as --freq D or --freq h, and how events combine, with {_AGGREGATE}"
            )
        if asks_gaps and not has_zeros and not sparse and settings.aggregate in (None, "sum"):
            steps, values = np.unique(grid.steps_of(stamps)), _values(series)
            span, breaks = int(steps[-1] - steps[0]) + 1, (np.diff(steps) > 1).sum()
            are_counts = (values > 0).all() and (settings.aggregate or not (values % 1).any())
            # One long break is an outage, not a run of days without a sale.
            if are_counts and len(steps) < 0.8 * span and breaks >= 3:
                sparse = f"series {series.id!r} has no row in {span - len(steps):,} of {span:,} steps of {grid.step}"
    if sparse:
        raise InvalidError(
            f"{sparse}, and no value is zero; give --gaps zero if no row means no sale, "
            "or --gaps missing if the value is unknown"
        )


def _with_closing_zero(series: TableSeries, last: Delivery, settings: Settings) -> TableSeries:
    rows, end = series.history, int(last.stamps[0])
    if rows.stamps.max() >= end or (series.future and series.future.stamps.min() <= end):
        return series
    if placed := _placed(series, settings):
        grid, stamps = placed
        steps = grid.steps_of(np.r_[stamps[-1], _instants(last, settings)])
        # A zero in a step that has rows would change its mean or its last value.
        if steps[0] == steps[1] and (settings.step or 2 * (end - rows.stamps.max()) < grid.step.length):
            return series
    closed = Delivery(
        np.r_[rows.positions, last.positions],
        np.r_[rows.stamps, last.stamps],
        np.r_[rows.tags, last.tags & LOCAL],
        {name: np.r_[values, 0.0] for name, values in rows.targets.items()},
        {name: Cells(np.r_[cells.values, np.nan], cells.levels) for name, cells in rows.covariates.items()},
    )
    return replace(series, history=closed)


def checked(table: Table, settings: Settings) -> Table:
    """The table as these settings mean it. It is an error if they leave its meaning in doubt."""
    if not settings.aggregate:
        for series in table.series:
            _refuse_repeats(table, series, settings)
    _refuse_doubts(table, settings)
    if settings.gaps != "zero":
        return table
    longest = max((series.history for series in table.series), key=lambda rows: rows.stamps.max())
    last = longest.take(np.array([longest.stamps.argmax()]))
    return replace(table, series=[_with_closing_zero(series, last, settings) for series in table.series])
