"""How much of the log is kept, and in what detail."""

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.series.merging import as_stored, combined, starts_of_runs
from motecast.service.series.record import Definition, Tally
from motecast.service.series.rows import MERGED, Rows
from motecast.service.series.stepping import RATE, rules_of

KEPT_STEPS = 2048
BLOCK = 512  # the snapshot advances this many steps at a time

# Single events are kept for at least this many steps. Older ones are merged once the log has this many rows.
DETAILED_STEPS = 48
DETAILED_ROWS = 16_384
FRESH_ROWS = 4096


def steps_to_trim(logged_steps: int) -> int:
    return max(logged_steps - KEPT_STEPS, 0) // BLOCK * BLOCK


def is_due(tally: Tally) -> bool:
    """Whether the log must be read and written afresh."""
    return steps_to_trim(tally.steps) > 0 or tally.fresh_rows > FRESH_ROWS


def _readings_that_matter(rows: Rows, starts: Mask, rules: Integers) -> Mask:
    """A counter's rate in a step depends only on its last reading there, and on those around a reset."""
    keep, run = np.r_[starts[1:], True], np.cumsum(starts)
    for column in rows.values.T[rules == RATE]:
        given = np.flatnonzero(~np.isnan(column))
        falls = np.diff(column[given]) < 0
        keep[given[:1]] = keep[given[-1:]] = True
        keep[given[:-1][falls | (np.diff(run[given]) > 0)]] = keep[given[1:][falls]] = True
    return np.asarray(keep)


def compacted(definition: Definition, rows: Rows, steps: Integers) -> Rows:
    """The log with its older events merged into one row a step, if it has grown large."""
    starts = starts_of_runs(steps)
    if len(rows) <= DETAILED_ROWS or starts.sum() <= DETAILED_STEPS or not definition.settings.aggregate:
        return rows
    cut = np.flatnonzero(starts)[-DETAILED_STEPS]
    old, starts, rules = rows[:cut], starts[:cut], rules_of(definition)
    tags = np.full(cut, MERGED)
    if (rules == RATE).any():
        merged = Rows.of(old.stamps, tags, old.values)[_readings_that_matter(old, starts, rules)]
    else:
        merged = Rows.of(old.stamps[starts], tags[starts], as_stored(combined(old.values, starts, rules)))
    return Rows.joined([merged, rows[cut:]])
