"""A file's cells under its header, before any of them has a meaning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motecast.models.arrays import Integers

Column: TypeAlias = Any  # an Arrow array: text, or from Parquet also numbers and timestamps
Progress = Callable[[float], None]  # takes the share that is done

_PART_ROWS = 2**18
_SAMPLED_ROWS = 5000
_SAMPLED_CELLS = 60


@dataclass
class Sheet:
    format: str
    names: list[str]  # empty where the header is
    columns: list[Column]
    positions: Integers  # of each row, in lines after the header
    first_line: int  # the line of position 0
    presumes_point: bool = True  # whether 1.234 can be taken at its word
    ragged: dict[int, list[str]] = field(default_factory=dict)  # the cells of rows of another length, by position
    skipped: list[str] = field(default_factory=list)

    def line_of(self, row: int) -> int:
        return self.first_line + int(self.positions[row])

    def cell(self, column: int, row: int) -> str:
        value = self.columns[column][int(row)].as_py()
        return "" if value is None else str(value).strip()


def as_texts(column: Column) -> Column:
    return column.cast(pa.string()).fill_null("")


def parts_of(column: Column) -> Iterator[tuple[slice, Column]]:
    """A long column is converted in parts, so that no step makes a copy of all of it."""
    for start in range(0, len(column), _PART_ROWS):
        yield slice(start, start + _PART_ROWS), column.slice(start, _PART_ROWS).combine_chunks()


def distinct(column: Column) -> tuple[list[str], Integers]:
    """The different texts of a column in order of appearance, and each row's index among them."""
    encoded = pc.dictionary_encode(as_texts(column))
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices)


def sample_of(column: Column) -> list[str]:
    """Some different cells from the start, the middle and the end, none of them empty."""
    starts = range(0, len(column), max(_SAMPLED_ROWS, (len(column) - _SAMPLED_ROWS) // 2))
    found = (as_texts(pc.unique(column.slice(start, _SAMPLED_ROWS))[:_SAMPLED_CELLS]) for start in starts)
    return list(dict.fromkeys(filter(None, (text.strip() for texts in found for text in texts.to_pylist()))))
