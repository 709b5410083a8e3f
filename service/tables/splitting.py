"""From the rows of a file to series, each with its history and its planned future."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.series.delivery import Delivery
from motecast.service.series.rows import LOCAL
from motecast.service.tables.table import PlannedFuture, TableSeries


def _selection(is_kept: Mask) -> slice | Mask:
    """A slice where that will do, since it copies nothing."""
    first, count = int(is_kept.argmax()), int(is_kept.sum())
    return slice(first, first + count) if is_kept[first : first + count].all() else is_kept


def kept(rows: Delivery, is_kept: Mask) -> Delivery:
    return rows.take(_selection(is_kept))


def by_id(rows: Delivery, codes: Integers, is_kept: Mask) -> Iterator[tuple[int, Delivery]]:
    """The kept rows of each id, in the file's order. Sorts `rows` in place."""
    codes = np.where(is_kept, codes, -1)
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        covariates = (cells.values for cells in rows.covariates.values())
        for column in (codes, rows.positions, rows.stamps, rows.tags, *rows.targets.values(), *covariates):
            column[:] = column[order]
    bounds = codes.searchsorted(np.arange(codes[-1] + 2, dtype=codes.dtype)).tolist()
    return ((code, rows.take(slice(start, end))) for code, (start, end) in enumerate(pairwise(bounds)) if end > start)


def _future_of(rows: Delivery) -> PlannedFuture | None:
    values = {name: cells.listed() for name, cells in rows.covariates.items() if not np.isnan(cells.values).all()}
    return PlannedFuture(rows.stamps, bool(rows.tags[0] & LOCAL), values) if values else None


def series_of(series_id: str, rows: Delivery, *, is_wide: bool, is_posted: bool) -> TableSeries | None:
    """None if the rows hold no history. In a request an empty value is kept, as it may correct a stored one.

    Posted rows with covariates and no value at all are given as both history and future; the stored series decides.
    """
    later, earlier = rows.stamps[1:], rows.stamps[:-1]
    if (later < earlier).sum() > (later > earlier).sum():
        rows = rows.take(slice(None, None, -1))
    has_value = np.logical_or.reduce([~np.isnan(values) for values in rows.targets.values()])
    if not (valued := np.count_nonzero(has_value)):
        return TableSeries(series_id, rows, _future_of(rows)) if is_posted and not is_wide and len(has_value) else None
    if valued == len(has_value):
        return TableSeries(series_id, rows, None)
    limits = np.iinfo(np.int64)
    is_ahead = rows.stamps > rows.stamps.max(where=has_value, initial=limits.min)
    future = _future_of(rows.take(is_ahead)) if is_ahead.any() else None
    is_history = ~is_ahead | (is_posted and not is_wide and future is None)
    if is_wide:
        is_history &= rows.stamps >= rows.stamps.min(where=has_value, initial=limits.max)
    return TableSeries(series_id, kept(rows, is_history), future)
