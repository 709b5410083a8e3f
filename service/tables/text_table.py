"""CSV and its kin: the separator, the header, and the cells as text."""

import csv
import io
import re
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from motecast.models.arrays import Integers
from motecast.service.errors import InvalidError, quoted
from motecast.service.tables.header import HEAD_ROWS, find_header, usual_width
from motecast.service.tables.options import TableOptions
from motecast.service.tables.sheet import Column, Progress, Sheet

# A comma comes last, since it also occurs inside the numbers of the others.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_BLOCK_CHARACTERS = 2**22


def _separator_of(head: list[str]) -> str:
    if head and (declared := re.fullmatch(r'(?i)"?sep=([\t -~])"?\s*', head[0])):
        return declared[1]

    def agreeing_rows(separator: str) -> int:
        rows = list(csv.reader(head, delimiter=separator))
        width = usual_width(rows)
        return sum(len(row) == width > 1 for row in rows)

    counts = {separator: agreeing_rows(separator) for separator in _SEPARATORS}
    return next(
        separator for separator, count in counts.items() if count > 0.6 * max(counts.values()) or separator == ","
    )


class _Body:
    """Parses the lines under the header block by block, and keeps count of where each row was."""

    def __init__(self, width: int, separator: str, first_line: int) -> None:
        self.names, self.separator, self.first_line = [str(i) for i in range(width)], separator, first_line
        self.tables: list[Any] = []
        self.positions: list[Integers] = []
        self.ragged: dict[int, list[str]] = {}
        self.lines = 0

    def _parsed(self, block: str) -> tuple[Any, dict[int, str]]:
        odd: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        content = block.encode(errors="replace")
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(content) + 1),
            arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False),
        )
        return table, odd

    def add(self, block: str) -> None:
        table, odd = self._parsed(block)
        is_even = np.ones(len(table) + len(odd), bool)
        is_even[list(odd)] = False
        heights, lines = np.ones(len(is_even), np.int64), block.count("\n")
        if lines != len(is_even):  # some quoted cells hold line breaks
            heights[is_even] += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
            heights[list(odd)] += np.array([text.count("\n") for text in odd.values()], np.int64)
        starts = heights.cumsum() - heights
        if (runaway := self._runaway(block, starts, heights)) is not None:
            self._add_around(block, runaway)
            return
        for row, text in odd.items():
            self.ragged[self.lines + int(starts[row])] = self._cells(text)
        self.tables.append(table)
        self.positions.append(self.lines + starts[is_even])
        self.lines += lines

    def _cells(self, text: str) -> list[str]:
        return next(csv.reader([text.replace("\n", " ")], delimiter=self.separator), [])

    def _runaway(self, block: str, starts: Integers, heights: Integers) -> int | None:
        """The first line with a quote that is not closed, which would swallow the whole rows after it."""
        tall = np.flatnonzero(heights > 1)
        lines = block.split("\n") if len(tall) else []
        for start, height in zip(starts[tall].tolist(), heights[tall].tolist(), strict=True):
            inside = lines[start : start + height]
            if "".join(inside).count('"') % 2 or all(
                line.count(self.separator) >= len(self.names) - 1 for line in inside
            ):
                return int(start)
        return None

    def _add_around(self, block: str, first: int) -> None:
        """From the runaway on, a line with an open quote is a bad row, and the others stand."""
        lines = block.split("\n")
        for i in range(first, len(lines)):
            if lines[i].count('"') % 2 or i == first:
                self.ragged[self.lines + i], lines[i] = [lines[i]], ""
        self.add("\n".join(lines))

    def columns(self) -> list[Column]:
        return list(pa.concat_tables(self.tables).columns)


def _read(text: "io.TextIOWrapper[IO[bytes]]", size: int, options: TableOptions, progress: Progress) -> Sheet:
    head = list(islice(iter(text.readline, ""), HEAD_ROWS + (options.header_line or 0)))
    separator = _separator_of(head)
    records = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    for record in records:  # padded, so that a row's index is its last line's
        rows += [*([] for _ in range(records.line_num - len(rows) - 1)), record]
    if head and head[0].lower().lstrip('"').startswith("sep="):
        rows[0] = []
    header = find_header(rows, options)
    if not header.names:
        raise InvalidError(f"line {header.first_row} is empty or inside quotes; give --header-line N for the header")
    body = _Body(len(header.names), separator, header.first_row + 1)
    block = "".join(head[header.first_row :]) + text.read(_BLOCK_CHARACTERS)
    while block:
        block += text.readline()
        if block.count('"') % 2:  # the block may end inside a quoted cell
            for line in islice(iter(text.readline, ""), HEAD_ROWS):
                block += line
                if line.count('"') % 2:
                    break
        body.add(_without_padding(block if block.endswith("\n") else f"{block}\n", separator))
        progress(text.buffer.tell() / size)
        block = text.read(_BLOCK_CHARACTERS)
    if not sum(map(len, body.positions)):
        found = f"; line {body.first_line} is {quoted(next(iter(body.ragged.values())))}" if body.ragged else ""
        raise InvalidError(f"no row has the {len(header.names)} cells of the header {quoted(header.names)}{found}")
    kind, positions = f"text with {_SEPARATORS.get(separator, repr(separator))}", np.concatenate(body.positions)
    return Sheet(
        kind, header.names, body.columns(), positions, body.first_line, separator == ",", body.ragged, header.skipped
    )


def _without_padding(block: str, separator: str) -> str:
    """A quote only counts at the very start of a cell."""
    return block.replace(f'{separator} "', f'{separator}"') if '"' in block else block


def read_text(file: IO[bytes], options: TableOptions, progress: Progress) -> Sheet:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        with io.TextIOWrapper(file, options.encoding) as text:
            return _read(text, size, options, progress)
    except (UnicodeError, LookupError) as error:
        raise InvalidError(
            f"the text cannot be decoded ({error}); save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16"
        ) from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InvalidError(f"the text is not a table: {error}") from None
