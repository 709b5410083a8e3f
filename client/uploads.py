"""From a long DataFrame to request bodies that the server accepts, and their receipts added up."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

ID, TIME, VALUE, EVENT = "unique_id", "ds", "y", "event_id"

# Well within the server's limits, and about a second of its time.
CELLS_PER_REQUEST = 150_000
BYTES_PER_REQUEST = 16 * 2**20
SERIES_PER_REQUEST = 500


@dataclass
class Receipt:
    accepted: int = 0
    duplicates: int = 0
    corrected: int = 0
    rejected: list[tuple[Hashable, str]] = field(default_factory=list)  # the row's label in the frame, and why
    notes: list[str] = field(default_factory=list)

    def add(self, answer: Mapping[str, Any], labels: "pd.Index[Any]") -> None:
        self.accepted += answer["accepted"]
        self.duplicates += answer["duplicates"]
        self.corrected += answer["corrected"]
        self.rejected += [(labels[row["index"]], row["reason"]) for row in answer["rejected"]]
        self.notes += answer["notes"]


def cells_of(column: "pd.Series[Any]") -> Any:
    """A column as JSON can take it. Missing values become null."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb" and not np.isinf(column).any():
        return np.ascontiguousarray(column.to_numpy(), np.float64 if column.dtype.kind == "f" else None)
    cells = column.astype(object).where(column.notna(), None).tolist()
    # JSON would write an infinity as null; as text, it is rejected with the reason.
    return [str(cell) if cell in (np.inf, -np.inf) else cell for cell in cells]


def times_of(column: "pd.Series[Any]") -> Any:
    """Times with a zone are sent as instants, and those without as they are, for the series' own zone to place."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if not pd.api.types.is_datetime64_any_dtype(column):
        return cells_of(column)
    instants = column.dt.tz_convert(None) if column.dt.tz else column
    texts = np.datetime_as_string(instants.to_numpy("M8[us]"), timezone="UTC" if column.dt.tz else "naive")
    return texts.tolist()


def long_frame(data: "pd.DataFrame | pd.Series[Any]", series_id: str | None) -> pd.DataFrame:
    """Times may be the index, and a lone column of values may have any name."""
    if isinstance(data, pd.Series):
        data = data.to_frame(VALUE).assign(**({} if data.name is None else {ID: str(data.name)}))
    if TIME not in data and isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex):
        data = (data.set_axis([VALUE], axis=1) if data.shape[1] == 1 else data).assign(**{TIME: data.index})
    return data if series_id is None else data.assign(**{ID: series_id})


def zone_of(frame: pd.DataFrame) -> dict[str, str]:
    """The time zone that the frame's times are in, as a setting, if it has a name."""
    name = getattr(getattr(frame[TIME].dtype, "tz", None), "key", "UTC") if TIME in frame else "UTC"
    return {} if name in ("UTC", None) else {"timezone": name}


def _oldest_first(frame: pd.DataFrame) -> NDArray[np.intp]:
    """By series, then by time. Rows with one time keep their order, which tells a repeated hour's passes apart."""
    times = frame[TIME]
    if pd.api.types.is_object_dtype(times) or pd.api.types.is_string_dtype(times):
        times = pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
    series, ranks = pd.factorize(frame[ID])[0], pd.factorize(times, sort=True)[0]
    by_series = np.argsort(series, kind="stable")
    steps = np.diff(ranks[by_series])[np.diff(series[by_series]) == 0]
    is_newest_first = (steps < 0).sum() > 10 * (steps > 0).sum() + 1
    return np.asarray(np.lexsort((np.arange(len(frame)) * (-1 if is_newest_first else 1), ranks, series)))


def _body_of(part: pd.DataFrame, targets: Sequence[str] | None, settings: Mapping[str, Any]) -> bytes:
    body = {"id": cells_of(part[ID].astype("str")), "t": times_of(part[TIME])}
    body["y"] = {name: cells_of(part[name]) for name in targets} if targets else cells_of(part[VALUE])
    if covariates := [name for name in part.columns if name not in (ID, TIME, EVENT, *(targets or [VALUE]))]:
        body["x"] = {str(name): cells_of(part[name]) for name in covariates}
    if EVENT in part:
        body[EVENT] = cells_of(part[EVENT].convert_dtypes())
    return encoded(body | {name: given for name, given in settings.items() if given})


def encoded(body: Mapping[str, Any]) -> bytes:
    return orjson.dumps(
        body, default=lambda v: float(v) if isinstance(v, Decimal) else str(v), option=orjson.OPT_SERIALIZE_NUMPY
    )


def requests_for(
    frame: pd.DataFrame, targets: Sequence[str] | None, settings: Mapping[str, Any]
) -> Iterator[tuple[bytes, "pd.Index[Any]"]]:
    """Each request's body, and the labels of its rows. `settings` holds the body's `settings` and `defaults`."""
    if lacking := [name for name in (ID, TIME, *(targets or [VALUE])) if name not in frame]:
        raise ValueError(
            f"the frame needs the columns {', '.join(lacking)}; it has {', '.join(map(str, frame.columns))}"
        )
    ordered = frame.iloc[_oldest_first(frame)]
    opens_series = ordered[ID].ne(ordered[ID].shift()).to_numpy(bool, na_value=True)
    # Rows that share a time must share a request, or the server would take the later ones for corrections.
    cuts = np.flatnonzero(
        np.r_[opens_series | ordered[TIME].ne(ordered[TIME].shift()).to_numpy(bool, na_value=True), True]
    )
    series, start, rows = opens_series.cumsum(), 0, max(CELLS_PER_REQUEST // frame.shape[1], 1)
    while start < len(ordered):
        wanted = min(start + rows, int(series.searchsorted(series[start] + SERIES_PER_REQUEST)))
        end = cuts[cuts.searchsorted(wanted)]
        body = _body_of(ordered.iloc[start:end], targets, settings)
        if len(body) > BYTES_PER_REQUEST and rows > 1:
            rows //= 2
            continue
        yield body, ordered.index[start:end]
        start = end
