"""Merging rows into a log. A stamp, with its event id, identifies a row, so a retry is applied once."""

import numpy as np

from motecast.models.arrays import Floats, Integers, Mask
from motecast.service.series.delivery import Receipt, is_absent
from motecast.service.series.rows import Rows
from motecast.service.series.stepping import MEAN, SUM


def as_stored(values: Floats) -> Floats:
    """One NaN and one zero, so that equal values have equal bits."""
    return np.where(np.isnan(values), np.nan, values + 0.0)


def starts_of_runs(*keys: Integers) -> Mask:
    """Which rows differ from the one before in any key."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def combined(values: Floats, starts: Mask, rules: Integers) -> Floats:
    """One row for each run of rows, by each column's rule."""
    first = np.flatnonzero(starts)
    is_given = ~np.isnan(values)
    counts = np.add.reduceat(is_given.astype(np.int64), first)
    totals = np.add.reduceat(np.where(is_given, values, 0.0), first)
    latest = np.maximum.reduceat(np.where(is_given, np.arange(len(values))[:, None], -1), first)
    lasts = np.take_along_axis(values, np.where(counts > 0, latest, first[:, None]), axis=0)
    merged = np.where(rules == SUM, totals, np.where(rules == MEAN, totals / np.maximum(counts, 1), lasts))
    return np.where(counts > 0, merged, lasts)


def with_events_combined(rows: Rows, rules: Integers) -> tuple[Rows, Integers]:
    """Combine the rows of one request that share a stamp and have no event id.

    Also returns how many rows each stands for.
    """
    rows = rows[rows.order()]
    starts = starts_of_runs(rows.stamps) | (rows.events != 0) | starts_of_runs(rows.events)
    sizes = np.diff(np.flatnonzero(starts), append=len(rows))
    if starts.all():
        return rows, sizes
    return Rows.of(rows.stamps[starts], rows.tags[starts], combined(rows.values, starts, rules)), sizes


def merge(log: Rows, new: Rows, sizes: Integers, receipt: Receipt) -> tuple[Rows, int | None]:
    """The log with the new rows, counted into the receipt, and the earliest stamp at which it changed."""
    both = Rows.joined([log, new])
    order = both.order()
    both, weights = both[order], np.concatenate([np.zeros(len(log), np.int64), sizes])[order]
    starts = starts_of_runs(both.stamps, both.events)

    # Each row becomes what its stamp holds after it: a column that it leaves out keeps its value.
    speaks = ~is_absent(both.values) | starts[:, None]
    source = np.maximum.accumulate(np.where(speaks, np.arange(len(both))[:, None], 0))
    values = as_stored(np.take_along_axis(both.values, source, axis=0))
    bits = values.view(np.int64)
    differs = np.r_[True, (bits[1:] != bits[:-1]).any(axis=1)]
    receipt.accepted += int(weights[starts].sum())
    receipt.corrected += int(weights[~starts & differs].sum())
    receipt.duplicates += int(weights[~starts & ~differs].sum())
    if (~starts & differs & np.r_[False, weights[:-1] > 0]).any():
        receipt.notes.append(
            "Some rows share a stamp but not a value, and the last of each stands. "
            "If they are separate events, set aggregate to sum or mean and post them again."
        )

    ends = np.r_[starts[1:], True]
    merged = Rows.of(both.stamps[starts], both.tags[starts], values[ends])
    changed = (weights[starts] > 0) | (bits[starts] != bits[ends]).any(axis=1)
    return merged, int(merged.stamps[changed.argmax()]) if changed.any() else None
