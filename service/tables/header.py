"""Finding the header among a file's first rows, under any title."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from motecast.service.errors import InvalidError, quoted
from motecast.service.tables.layout import TIME_NAMES, key_of
from motecast.service.tables.numbers import are_numbers
from motecast.service.tables.options import TableOptions
from motecast.service.tables.times import is_written_time, numeric_form
from motecast.service.tables.writer import from_text

HEAD_ROWS = 100

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    names: list[str]
    first_row: int  # of the data
    skipped: list[str]


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def usual_width(rows: Rows) -> int:
    """Of the later rows, since a title is at the top; the wider where two are as common."""
    widths = Counter([len(row) for row in rows if len(_filled(row)) > 1 or (len(row) > 1 and _filled(row))][-40:])
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _first_data_row(rows: Rows) -> int | None:
    """The first row with a time in the column where the last rows have theirs."""
    width, last = usual_width(rows), [row for row in rows if _filled(row)][-9:]
    for is_time in (is_written_time, lambda cell: numeric_form([cell]) is not None):
        for column in range(width):
            found = sum(is_time(row[column].strip()) for row in last if len(row) > column)
            if found and 2 * found >= len(last) - 3:
                timed = (i for i, row in enumerate(rows) if len(row) >= width and is_time(row[column].strip()))
                return next((i for i in timed if len(_filled(rows[i])) > 1), None)
    return None


def _header_row(rows: Rows, options: TableOptions) -> int:
    known = {*TIME_NAMES, *map(key_of, options.time_column)}
    data, width = _first_data_row(rows), usual_width(rows)

    def likelihood(i: int) -> tuple[object, ...]:
        cells = _filled(rows[i])
        is_named = any(key_of(cell) in known for cell in cells) and not any(map(is_written_time, cells))
        is_words = not are_numbers(cells).any() and not any(map(is_written_time, cells))
        return len(rows[i]) >= width - 1, is_named and len(cells) > 1, len(cells), is_words, i if is_words else -i

    above = [i for i, row in enumerate(rows[:data]) if len(row) > 1 and _filled(row)]
    if not above:
        raise InvalidError(
            f"line {(data or 0) + 1} is {quoted(list(rows[data or 0]))}, with no header above it; name the columns, "
            "as in --column-names ds,y, or give the header's line with --header-line N"
        )
    return max(above, key=likelihood)


def find_header(rows: Rows, options: TableOptions) -> Header:
    if not usual_width(rows):
        raise InvalidError("the table needs a header, a column of times, a column of values and at least one row")
    if options.header_line and options.header_line > len(rows):
        raise InvalidError(f"--header-line {options.header_line} is past the end of the table")
    if options.column_names and not options.header_line:
        top = first_row = 0
    else:
        top = options.header_line - 1 if options.header_line else _header_row(rows, options)
        first_row = top + 1
    names = [from_text(" ".join(name.splitlines())) for name in options.column_names or rows[top]]
    # Rows may end in a separator that the header lacks, or the other way round.
    width = usual_width(rows[first_row:])
    while len(names) > width and names and not names[-1]:
        names.pop()
    if all(not _filled(row[len(names) :]) for row in rows[first_row:] if len(row) == width):
        names += [""] * (width - len(names))
    elif options.column_names:
        raise InvalidError(f"--column-names {','.join(names)} names {len(names)} columns, but the rows have {width}")
    titles = {i: cells[0] for i, row in enumerate(rows[:top]) if (cells := _filled(row))}
    return Header(names, first_row, [f"line {i + 1} ({quoted(title)})" for i, title in titles.items()])
