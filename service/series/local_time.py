"""Stamps that came without a zone, and the hours that clocks skip or repeat."""

from collections import Counter

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.series.rows import LOCAL, Rows
from motecast.service.timeline.stamps import DAY, HOUR
from motecast.service.timeline.zones import UTC, from_wall, readings_of, to_wall


def _second_passes(rows: Rows, first: Integers, repeated: Mask, log: Rows) -> Mask:
    """Which readings in a repeated hour belong to its second pass.

    In a request, it is the second of two rows with one time, or else starts where the clock goes back.
    Across requests, it starts where the log
    already holds another value for that time; the same value is a retry.
    """
    second, previous, has_turned = np.zeros(len(rows), bool), None, False
    direction = -1 if (np.diff(rows.stamps) < 0).sum() > max((np.diff(rows.stamps) > 0).sum(), 1) else 1
    counts, seen = Counter(rows.stamps[repeated].tolist()), set()
    for i in np.flatnonzero(repeated)[::direction].tolist():
        wall = int(rows.stamps[i])
        has_turned = previous is not None and abs(wall - previous) < 3 * HOUR and (has_turned or wall < previous)
        is_taken = (np.abs(log.values[log.stamps == first[i]] - rows.values[i]) > 0).any()
        second[i] = wall in seen if counts[wall] > 1 else has_turned or is_taken
        previous, has_turned = wall, bool(has_turned or (is_taken and counts[wall] == 1))
        seen.add(wall)
    return second


def instants_of(rows: Rows, zone: str, log: Rows, is_event: bool) -> tuple[Integers, Mask]:
    """The rows' stamps as instants, and which of them really happened."""
    is_local = rows.tags & LOCAL > 0
    if zone == UTC or not is_local.any():
        return rows.stamps, np.ones(len(rows), bool)
    first, second = readings_of(rows.stamps, zone)
    # Events come in any order, so nothing tells their pass, and they all count in the first.
    is_second = _second_passes(rows, first, is_local & (first < second) & (not is_event), log)
    # A bare date stands for its day, even where the clocks skip midnight.
    is_skipped = is_local & (first > second) & (rows.stamps % DAY != 0)
    return np.where(is_local, np.where(is_second, second, first), rows.stamps), ~is_skipped


def moved_to_zone(rows: Rows, old_zone: str, new_zone: str) -> Rows:
    """The log with its zoneless stamps read in another zone."""
    stamps = np.where(rows.tags & LOCAL, from_wall(to_wall(rows.stamps, old_zone), new_zone), rows.stamps)
    order = np.lexsort((rows.events, stamps))
    moved, was = Rows.of(stamps, rows.tags, rows.values)[order], rows.stamps[order]
    # Rows that land on one instant, around a change of the clocks, are set a microsecond apart to keep both.
    for i in np.flatnonzero((np.diff(moved.stamps) == 0) & (np.diff(was) != 0)):
        moved.stamps[i + 1] += 1
    return moved[moved.order()]
