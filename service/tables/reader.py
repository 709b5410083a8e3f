"""Reading wide and long CSV."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_MAGNITUDE
from motecast.service.series.delivery import SOLE_TARGET, Delivery, checked_id, tag_of
from motecast.service.tables.options import TableOptions
from motecast.service.tables.table import Table, TableSeries
from motecast.service.timeline.stamps import parse_stamp

_MISSING = ("", "na", "nan", "null")


def _column(frame: pd.DataFrame, chosen: str | None, usual: tuple[str, ...]) -> str | None:
    if chosen is not None and chosen not in frame:
        raise InvalidError(f"there is no column {chosen!r}; the columns are {', '.join(frame.columns)}")
    return chosen or next((name for name in usual if name in frame), None)


def _numbers(cells: "pd.Series[str]") -> np.ndarray:
    is_missing = cells.str.strip().str.lower().isin(_MISSING)
    is_bad = ~(pd.to_numeric(cells, errors="coerce").abs() <= MAX_MAGNITUDE) & ~is_missing
    if is_bad.any():
        row = int(is_bad.to_numpy().argmax())
        raise InvalidError(f"line {row + 2}: {cells.name} is {quoted(cells.iloc[row])}, which is not a finite number")
    return cells.mask(is_missing, "nan").to_numpy(object).astype(np.float64)


def _times(cells: "pd.Series[str]") -> np.ndarray:
    codes, texts = pd.factorize(cells)
    parsed = []
    for code, text in enumerate(texts):
        try:
            stamp, is_local = parse_stamp(text)
        except InvalidError as error:
            raise InvalidError(f"line {(codes == code).argmax() + 2}: {error}") from None
        parsed.append((stamp, tag_of(is_local, None)))
    return np.array(parsed, np.int64)[codes]


def _read(source: Path | io.BytesIO, options: TableOptions, sole_id: str | None) -> Table:
    try:
        frame = pd.read_csv(source, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InvalidError(f"cannot read the CSV: {error}") from None
    if frame.empty or frame.shape[1] < 2:
        raise InvalidError("the CSV needs a header, a column of times, a column of values and at least one row")
    id_column = _column(frame, options.id_column, ("unique_id", "id"))
    time_column = (
        _column(frame, options.time_column, ("ds", "t")) or frame.columns.drop([id_column], errors="ignore")[0]
    )
    times, others = (
        _times(frame[time_column]),
        [name for name in frame.columns if name not in (id_column, time_column)],
    )
    names = [str(_column(frame, name, ())) for name in options.value_column] or (
        ["y"] if id_column and "y" in frame else others
    )
    if len(names) != 1 and (id_column or sole_id):
        raise InvalidError(f"which column holds the values? Give value_column as one of {', '.join(others)}")
    series = []
    for name in names:
        values = _numbers(frame[name])
        groups = frame.groupby(id_column, sort=False).indices if id_column else {name: np.arange(len(frame))}
        if sole_id and len(groups) > 1:
            raise InvalidError(f"the CSV holds {len(groups)} series; post it to /v1/observations")
        for series_id, indices in groups.items():
            rows = np.asarray(indices, np.int64)
            rows = rows[np.isfinite(values[rows]).argmax() :]
            history = Delivery(rows, times[rows, 0], times[rows, 1], {SOLE_TARGET: values[rows]}, {})
            series.append(TableSeries(sole_id or checked_id(series_id), history))
    return Table(series)


def read_table(path: Path, options: TableOptions) -> Table:
    return _read(path, options, None)


def read_body_table(body: bytes, options: TableOptions, series_id: str | None) -> Table:
    """A posted CSV, which belongs to `series_id` if that is given."""
    return _read(io.BytesIO(body), options, series_id)
