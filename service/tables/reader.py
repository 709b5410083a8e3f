"""The one reader of tables: a file or a posted body in, series out."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from motecast.models.arrays import Mask
from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_ID_LENGTH, MAX_NAME_LENGTH
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery, checked_id
from motecast.service.series.rows import LOCAL
from motecast.service.tables import labels, splitting
from motecast.service.tables.faults import Faults
from motecast.service.tables.formats import open_sheet
from motecast.service.tables.layout import Layout, layout_of
from motecast.service.tables.numbers import decimal_marks, holds_numbers, read_numbers
from motecast.service.tables.numeric_times import UNREADABLE
from motecast.service.tables.options import DecimalMark, TableOptions, worded_for_query
from motecast.service.tables.sheet import Progress, Sheet, sample_of
from motecast.service.tables.table import Table, Understanding
from motecast.service.tables.text_table import read_text
from motecast.service.tables.times import read_times

_Converted = dict[int, tuple[Cells, Mask]]  # each column's cells, and which of them could not be read


def _marks(sheet: Sheet, layout: Layout, options: TableOptions) -> dict[int, DecimalMark]:
    """The columns of numbers, each with its decimal mark."""
    samples = {column: sample_of(sheet.columns[column]) for column in layout.covariates}
    numeric = [column for column, cells in samples.items() if holds_numbers(cells) and not labels.holds_booleans(cells)]
    return decimal_marks(sheet, [*layout.values, *numeric], options.decimal)


def _converted(sheet: Sheet, column: int, mark: DecimalMark | None, faults: Faults) -> tuple[Cells, Mask]:
    if mark:
        values, is_bad = read_numbers(sheet.columns[column], mark)
        cells, expected = Cells(values), f"a finite number with a decimal {mark}"
    else:
        cells, is_bad = labels.read_words(sheet.columns[column])
        expected = f"a level of up to {MAX_NAME_LENGTH} characters"
    faults.reject([column], is_bad, expected)
    return cells, is_bad


def _groups(
    sheet: Sheet, layout: Layout, timed: Delivery, converted: _Converted, is_multivariate: bool
) -> Iterator[tuple[str, Delivery, Mask]]:
    """The value columns that go together: their name, their rows with covariates, and the rows with a bad cell."""
    for columns in [list(layout.values)] if is_multivariate else [[column] for column in layout.values]:
        targets = {sheet.names[column] if is_multivariate else SOLE_TARGET: column for column in columns}
        covariates = {name: each for column in columns for name, each in layout.values[column].items()}
        if len(longest := max([*targets, *covariates], key=len)) > MAX_NAME_LENGTH:
            raise InvalidError(f"the name {quoted(longest)} has over {MAX_NAME_LENGTH} characters; shorten it")
        rows = timed._replace(
            targets={name: converted[column][0].values for name, column in targets.items()},
            covariates={name: converted[column][0] for name, column in covariates.items()},
        )
        is_bad = np.logical_or.reduce([converted[column][1] for column in (*columns, *covariates.values())])
        yield sheet.names[columns[0]], rows, is_bad


def _roles(sheet: Sheet, layout: Layout, converted: _Converted) -> dict[str, list[str]]:
    def names(*columns: int | None) -> list[str]:
        return [sheet.names[column] or f"column {column + 1}" for column in columns if column is not None]

    levels = {column: converted[column][0].levels for column in layout.covariates}
    return {
        "time": names(*layout.time),
        "id": names(*layout.id),
        "event id": names(layout.event_id),
        "values": names(*layout.values),
        "covariates": [
            sheet.names[column] + (f" ({len(each)} levels)" if each else "") for column, each in levels.items()
        ],
        "ignored": names(*layout.ignored),
    }


def _table_of(sheet: Sheet, options: TableOptions, stem: str | None, sole_id: str | None, progress: Progress) -> Table:
    """`stem` is the name of the file, and None for a request."""
    layout, faults = layout_of(sheet, options, is_one_series=sole_id is not None), Faults(sheet)
    times = read_times([sheet.columns[column] for column in layout.time], options.date_order, sheet.line_of)
    faults.reject_timeless(layout.time, times.stamps == UNREADABLE)
    _release(sheet, layout.time)
    progress(0.5)
    if layout.id:
        ids, codes, is_bad = labels.read_ids([sheet.columns[column] for column in layout.id])
        faults.reject(layout.id, is_bad, f"an id of 1 to {MAX_ID_LENGTH} printable characters")
        faults.is_out |= is_bad
        _release(sheet, layout.id)
    marks, columns, converted = _marks(sheet, layout, options), [*layout.values, *layout.covariates], _Converted()
    for column in columns:
        converted[column] = _converted(sheet, column, marks.get(column), faults)
        if column not in layout.values:
            converted[column] = labels.with_blanks_as_off(converted[column][0]), converted[column][1]
        progress(0.5 + 0.4 * len(converted) / len(columns))
    tags = times.is_local * np.int64(LOCAL)
    if layout.event_id is not None:
        tags |= labels.read_event_tags(sheet.columns[layout.event_id])
    _release(sheet, list(range(len(sheet.names))))

    series, is_wide = [], not layout.id and sole_id is None
    timed = Delivery(sheet.positions, times.stamps, tags, {}, {})
    for name, rows, is_bad in _groups(sheet, layout, timed, converted, options.multivariate):
        is_kept = ~(is_bad | faults.is_out)
        if not layout.id:
            if not (series_id := sole_id or (stem if options.multivariate else name)):
                raise InvalidError("several targets need an id; give --id-column NAME, or post to one series")
            parts = [(checked_id(series_id), splitting.kept(rows, is_kept))]
        else:
            parts = [(ids[code], part) for code, part in splitting.by_id(rows, codes, is_kept)]
        if sole_id and len(parts) > 1:
            raise InvalidError(f"the table holds {len(parts)} series; post it to /v1/observations")
        for series_id, part in parts:
            if found := splitting.series_of(sole_id or series_id, part, is_wide=is_wide, is_posted=stem is None):
                series.append(found)
            else:
                sheet.skipped.append(f"series {quoted(series_id)} (no values)")
    shape = ("wide" if is_wide else "long") + (", multivariate" if options.multivariate else "")
    mark = " and ".join(sorted(set(marks.values())))
    understood = Understanding(sheet.format, shape, _roles(sheet, layout, converted), times.form, mark, sheet.skipped)
    progress(1.0)
    return Table(series, understood, faults.rejections(), sheet.first_line)


def _release(sheet: Sheet, columns: list[int]) -> None:
    """Give back the memory of text that has been read, which is most of what a long file needs."""
    for column in columns:
        sheet.columns[column] = None
    pa.default_memory_pool().release_unused()


def read_table(path: Path, options: TableOptions, progress: Progress = lambda share: None) -> Table:
    """Read a file that holds at least one series. `progress` is told the share that is done, from 0 to 1."""
    sheet = open_sheet(path, options, lambda share: progress(0.4 * share))
    table = _table_of(sheet, options, path.stem, None, lambda share: progress(0.4 + 0.6 * share))
    if not table.series:
        raise InvalidError(
            f"no row could be read; {table.rejections[0][1]}" if table.rejections else "no row has a value"
        )
    return table


def read_body_table(body: bytes, options: TableOptions, series_id: str | None) -> Table:
    """Read a posted CSV, which belongs to `series_id` if that is given."""
    try:
        sheet = read_text(io.BytesIO(body), options, lambda share: None)
        table = _table_of(sheet, options, None, series_id, lambda share: None)
    except InvalidError as error:
        raise InvalidError(worded_for_query(str(error))) from None
    return table
