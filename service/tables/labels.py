"""Columns of words: series ids, event ids, and covariates that are booleans or categories."""

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.errors import InvalidError
from motecast.service.limits import MAX_NAME_LENGTH
from motecast.service.series.delivery import Cells, checked_id, tag_of
from motecast.service.tables.numbers import MISSING
from motecast.service.tables.sheet import Column, distinct, parts_of
from motecast.service.tables.writer import from_text

_BOOLEANS = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}


def _labels(column: Column) -> tuple[list[str], Integers]:
    """The different labels, without stray spaces or a guard against formulas, and each row's index among them."""
    index: dict[str, int] = {}
    codes = np.empty(len(column), np.int32)
    for rows, part in parts_of(column):
        texts, cells = distinct(part)
        codes[rows] = np.array([index.setdefault(from_text(text), len(index)) for text in texts])[cells]
    return list(index), codes  # type: ignore[return-value]  # half the memory of Integers


def _is_id(text: str) -> bool:
    try:
        return bool(checked_id(text))
    except InvalidError:
        return False


def read_ids(columns: list[Column]) -> tuple[list[str], Integers, Mask]:
    """The ids, each row's index among them, and the rows whose id cannot be used."""
    ids, codes = _labels(columns[0])
    for column in columns[1:]:
        parts, part_codes = _labels(column)
        pairs, codes = np.unique(codes.astype(np.int64) * len(parts) + part_codes, return_inverse=True)
        ids = [f"{ids[pair // len(parts)]}/{parts[pair % len(parts)]}" for pair in pairs.tolist()]
    return ids, codes, ~np.array([_is_id(text) for text in ids])[codes]


def read_event_tags(column: Column) -> Integers:
    tags = np.empty(len(column), np.int64)
    for rows, part in parts_of(column):
        texts, cells = distinct(part)
        tags[rows] = np.array([tag_of(False, text.strip() or None) for text in texts])[cells]
    return tags


def read_words(column: Column) -> tuple[Cells, Mask]:
    """A boolean or a category, and the rows whose level is too long."""
    labels, codes = _labels(column)
    is_bad = np.array([len(label) > MAX_NAME_LENGTH for label in labels])[codes]
    levels = [label for label in labels if label.lower() not in MISSING and len(label) <= MAX_NAME_LENGTH]
    is_boolean = all(level.lower() in _BOOLEANS for level in levels)
    meanings = {level: _BOOLEANS[level.lower()] if is_boolean else i for i, level in enumerate(levels)}
    values = np.array([meanings.get(label, np.nan) for label in labels], np.float64)[codes]
    return Cells(values, None if is_boolean else tuple(levels)), is_bad


def with_blanks_as_off(cells: Cells) -> Cells:
    """People mark the days of a promotion and leave the others blank. Such blanks mean "none", not "unknown"."""
    is_blank = np.isnan(cells.values)
    if is_blank.all() or (cells.levels is None and (cells.values[~is_blank] != 1).any()):
        return cells
    # Blanks only before the first mark are a column that was added later.
    since_first = is_blank[is_blank.argmin() :]
    if len(since_first) < 10 or since_first.mean() < 0.5:
        return cells
    levels = cells.levels and tuple(dict.fromkeys([*cells.levels, "none"]))
    return Cells(np.where(is_blank, levels.index("none") if levels else 0.0, cells.values), levels)


def holds_booleans(sample: list[str]) -> bool:
    words = {cell.lower() for cell in sample} - set(MISSING)
    return words <= set(_BOOLEANS) and not words <= {"0", "1"}
