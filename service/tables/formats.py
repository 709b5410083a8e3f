"""Opening a file by its format: Parquet, a workbook, or text."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineError

from motecast.service.errors import InvalidError
from motecast.service.tables.header import HEAD_ROWS, find_header
from motecast.service.tables.options import TableOptions
from motecast.service.tables.sheet import Progress, Sheet
from motecast.service.tables.table import some_of
from motecast.service.tables.text_table import read_text
from motecast.service.tables.writer import from_text

_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")


def _read_parquet(path: Path) -> Sheet:
    try:
        table = parquet.ParquetFile(path).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InvalidError(f"{path.name} cannot be read as Parquet: {error}") from None
    if not len(table):
        raise InvalidError(f"{path.name} has no rows")
    names, columns, skipped = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
            skipped.append(f"column {name!r} (of type {column.type})")
            continue
        is_text = pa.types.is_large_string(column.type) or pa.types.is_dictionary(column.type)
        names.append("" if name.startswith("__index_level_") else from_text(name))
        columns.append(column.cast(pa.string()) if is_text else column)
    return Sheet("Parquet", names, columns, np.arange(len(table)), first_line=1, skipped=skipped)


def _text_of(cell: object) -> str:
    """A real number is written so that it cannot be taken for one with a thousands separator."""
    text = "" if cell != cell else str(cell)
    return f"{text}0" if isinstance(cell, float) and _THREE_DECIMALS.fullmatch(text) else text


def _sheet_name(book: pd.ExcelFile, chosen: str | None) -> str:
    names = [str(name) for name in book.sheet_names]
    if chosen is None:
        found = [name for name in names if len(names) == 1 or pd.read_excel(book, name, nrows=HEAD_ROWS).shape[1] > 1]
    else:
        found = [name for name in names if name.casefold() == chosen.casefold()]
        found = found or [name for number, name in enumerate(names, 1) if str(number) == chosen]
    if len(found) != 1:
        cause = f"there is no sheet {chosen!r}" if chosen else f"{len(found)} sheets hold a table"
        raise InvalidError(f"{cause}; give --sheet NAME, one of {some_of(found or names)}")
    return found[0]


def _read_workbook(path: Path, options: TableOptions) -> Sheet:
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            name = _sheet_name(book, options.sheet)
            cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False).map(_text_of)
    except CalamineError as error:
        raise InvalidError(f"{path.name} cannot be read as a workbook: {error}") from None
    header = find_header(cells[: HEAD_ROWS + (options.header_line or 0)].to_numpy().tolist(), options)
    body = cells[header.first_row :]
    if body.empty or len(header.names) > body.shape[1]:
        raise InvalidError(f"the sheet {name!r} has no rows under {some_of(header.names)}")
    columns = [pa.chunked_array([pa.array(body[column].tolist(), pa.string())]) for column in body]
    names = header.names + [""] * (len(columns) - len(header.names))
    kind = f"workbook, sheet {name!r}"
    return Sheet(kind, names, columns, np.arange(len(body)), header.first_row + 1, False, skipped=header.skipped)


def open_sheet(path: Path, options: TableOptions, progress: Progress) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _read_workbook(path, options)
    return read_text(path.open("rb"), options, progress)
