"""A file's series as the long frames that the client uploads, a bounded number of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from motecast.models.arrays import Integers
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery
from motecast.service.series.rows import FLAG_BITS, LOCAL
from motecast.service.tables.table import TableSeries
from motecast.service.timeline.zones import from_wall

ROWS_PER_FRAME = 200_000

# A covariate or target may have one of the names that the client's own columns have.
_RESERVED = ("unique_id", "ds", "y", "event_id")


class Upload(NamedTuple):
    frame: pd.DataFrame  # indexed by the rows' positions in the file
    targets: list[str] | None


def times_of(stamps: Integers, is_local: bool) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(stamps.view("M8[us]"), tz=None if is_local else "UTC")


def column_name(name: str) -> str:
    return f"{name}_" if name in _RESERVED else name


def _cells(cells: Cells) -> Any:
    if cells.levels is None:
        return cells.values
    return np.array([*cells.levels, None], object)[np.nan_to_num(cells.values, nan=-1).astype(np.int64)]


def _columns_of(series_id: str, part: Delivery, zone: str) -> dict[str, Any]:
    is_local, events = part.tags & LOCAL > 0, part.tags >> FLAG_BITS
    stamps = part.stamps if is_local.all() else np.where(is_local, from_wall(part.stamps, zone), part.stamps)
    columns = {"position": part.positions, "id": np.full(len(stamps), series_id, object)}
    columns["local" if is_local.all() else "instant"] = stamps
    if events.any():
        columns["event"] = events - 1
    columns |= {f"y:{name}": values for name, values in part.targets.items()}
    return columns | {f"x:{name}": _cells(cells) for name, cells in part.covariates.items()}


def _upload_of(pieces: Sequence[dict[str, Any]]) -> Upload:
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    is_local = "local" in columns
    frame = {"unique_id": columns["id"], "ds": times_of(columns["local" if is_local else "instant"], is_local)}
    frame |= {"event_id": pd.arrays.IntegerArray(columns["event"], columns["event"] < 0)} if "event" in columns else {}
    targets = [column_name(name[2:]) for name in columns if name.startswith("y:") and name != f"y:{SOLE_TARGET}"]
    frame |= {column_name(name[2:]) or "y": values for name, values in columns.items() if name[1:2] == ":"}
    return Upload(pd.DataFrame(frame, columns["position"]), targets or None)


def _parts_of(history: Delivery) -> Iterator[Delivery]:
    """Oldest first, and never cut between rows of one stamp."""
    if len(history.stamps) <= ROWS_PER_FRAME:
        yield history
        return
    order = np.argsort(history.stamps, kind="stable")
    stamps = history.stamps[order]
    for rows in np.split(order, np.unique(stamps.searchsorted(stamps[ROWS_PER_FRAME::ROWS_PER_FRAME]))):
        yield history.take(rows)


def uploads_of(series: Sequence[TableSeries], zone: str) -> Iterator[Upload]:
    pieces, rows = list[dict[str, Any]](), 0
    for each in series:
        for part in _parts_of(each.history):
            columns = _columns_of(each.id, part, zone)
            if pieces and (rows >= ROWS_PER_FRAME or columns.keys() != pieces[0].keys()):
                yield _upload_of(pieces)
                pieces, rows = [], 0
            pieces.append(columns)
            rows += len(part.stamps)
    if pieces:
        yield _upload_of(pieces)
