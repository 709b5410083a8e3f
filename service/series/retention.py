"""How much of the log is kept, and in what detail."""

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.errors import TooLargeError
from motecast.service.limits import MAX_FILLED_STEPS, MAX_ROWS_PER_STEP
from motecast.service.series.merging import as_stored, combined, starts_of_runs
from motecast.service.series.record import Definition, Tally
from motecast.service.series.rows import MERGED, Rows
from motecast.service.series.stepping import LONGEST_ZERO_RUN, RATE, rules_of

KEPT_STEPS = 2048
BLOCK = 256  # the snapshot advances this many steps at a time

# Once a log has this many rows, those of older steps are merged. The newest steps keep theirs: up to 48 steps
# while that takes no more than the larger number of rows, and two whatever it takes.
DETAILED_ROWS, MOST_DETAILED_ROWS, DETAILED_STEPS = 16_384, 200_000, 48
FRESH_ROWS = 4096


def steps_to_trim(logged_steps: int, settled_steps: int) -> int:
    """Whole blocks, and only of the settled steps, unless that would leave the log far too long."""
    surplus = max(logged_steps - KEPT_STEPS, 0)
    return min(surplus, max(settled_steps, surplus - 2 * KEPT_STEPS)) // BLOCK * BLOCK


def is_due(tally: Tally) -> bool:
    """Whether the log must be read and written afresh."""
    return tally.steps >= KEPT_STEPS + BLOCK or tally.fresh_rows > FRESH_ROWS


def check_bounded(definition: Definition, rows: Rows) -> None:
    """Refuse a log that would cost too much to keep or to replay."""
    grid, fills = definition.grid, definition.settings.gaps == "zero"
    if grid is None or (not fills and len(rows) <= MAX_ROWS_PER_STEP):
        return
    steps = grid.steps_of(rows.stamps)
    if (crowd := np.unique(steps, return_counts=True)[1].max()) > MAX_ROWS_PER_STEP:
        raise TooLargeError(
            f"one step of {grid.step} would hold {crowd:,} rows, and the limit is {MAX_ROWS_PER_STEP:,}; "
            "set a shorter freq, or combine the rows first"
        )
    if fills and (zeros := (np.diff(steps) - 1).clip(0, LONGEST_ZERO_RUN).sum()) > MAX_FILLED_STEPS:
        raise TooLargeError(
            f"gaps=zero would fill {zeros:,} steps of {grid.step}, and the limit is {MAX_FILLED_STEPS:,}; "
            "set a longer freq, with aggregate=sum"
        )


def _readings_that_matter(rows: Rows, starts: Mask, rules: Integers) -> Mask:
    """A counter's rate in a step depends only on its last reading there, and on those around a reset."""
    keep, run = np.r_[starts[1:], True], np.cumsum(starts)
    for column in rows.values.T[rules == RATE]:
        given = np.flatnonzero(~np.isnan(column))
        falls = np.diff(column[given]) < 0
        keep[given[:1]] = keep[given[-1:]] = True
        keep[given[:-1][falls | (np.diff(run[given]) > 0)]] = keep[given[1:][falls]] = True
    return np.asarray(keep)


def compacted(definition: Definition, rows: Rows, steps: Integers, open_from: int) -> Rows:
    """The log, if it has grown large, with its older events before the step `open_from` merged into one row a step."""
    starts = starts_of_runs(steps)
    if len(rows) <= DETAILED_ROWS:
        return rows
    newest = np.flatnonzero(starts)[-DETAILED_STEPS:]
    cut = newest[max(min(int(newest.searchsorted(len(rows) - MOST_DETAILED_ROWS)), len(newest) - 2), 0)]
    cut = min(cut, steps.searchsorted(open_from))
    if starts[:cut].all():
        return rows
    old, starts, rules = rows[:cut], starts[:cut], rules_of(definition)
    tags = np.full(cut, MERGED)
    if (rules == RATE).any():
        merged = Rows.of(old.stamps, tags, old.values)[_readings_that_matter(old, starts, rules)]
    else:
        merged = Rows.of(old.stamps[starts], tags[starts], as_stored(combined(old.values, starts, rules)))
    return Rows.joined([merged, rows[cut:]])
