"""Numbers as people write them: with either decimal mark, thousands separators, and currency and percent signs."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motecast.models.arrays import Floats, Mask
from motecast.service.errors import InvalidError
from motecast.service.limits import MAX_MAGNITUDE
from motecast.service.tables.options import DecimalMark
from motecast.service.tables.sheet import Column, Sheet, as_texts, parts_of

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "\\n", "?", "-", "--")
# A category may well have a level "none".
_NO_NUMBER = (*MISSING, "none", "nil", "missing", ".", "..", "...", "\N{EN DASH}", "\N{EM DASH}", "#nv", "k.a.")

_SPACE = " \t\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_UNIT = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_TIDYING = (
    ("−|\N{EN DASH}", "-"),
    (f"^([-+(]?){_UNIT}[{_SPACE}]*|[{_SPACE}]*{_UNIT}(\\)?)$", r"\1\2"),
    (r"^\((.+)\)$|^(.*\d)-$", r"-\1\2"),  # as accountants write a negative number
    (r"^'|^\+", ""),
    (f"[{_SPACE}\N{RIGHT SINGLE QUOTATION MARK}]", "'"),
)
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
# Groups of two are the Indian way.
_FORMS = {
    name: rf"^-?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:['{other}]\d{{3}})+|(?:[{other}]\d\d)+[{other}]\d{{3}}))"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"
    for name, (mark, other) in _MARKS.items()
}
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_EVIDENCE_ROWS = 2000


def _tidied(texts: Column) -> Column:
    texts = pc.utf8_trim_whitespace(texts)
    if not pc.any(pc.match_substring_regex(texts, r"[^-\d.,]|\d-")).as_py():
        return texts
    for pattern, replacement in _TIDYING:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _fits(tidied: Column, mark: DecimalMark) -> Mask:
    return np.asarray(pc.match_substring_regex(tidied, _FORMS[mark]))


def are_numbers(cells: Sequence[str]) -> Mask:
    if all(_PLAIN.fullmatch(cell) for cell in cells):
        return np.ones(len(cells), bool)
    tidied = _tidied(pa.array(cells, pa.string()))
    return _fits(tidied, "point") | _fits(tidied, "comma")


def holds_numbers(sample: Sequence[str]) -> bool:
    given = [cell for cell in sample if cell.lower() not in _NO_NUMBER]
    return bool(2 * are_numbers(given).sum() >= len(given))


def _evidence(column: Column, presumes_point: bool) -> tuple[DecimalMark | None, int | None]:
    """The mark that a column shows, or else the first row that could be read with either."""
    doubtful = None
    if not pa.types.is_string(column.type):
        return None, None
    for rows, part in parts_of(column):
        marked = np.flatnonzero(pc.match_substring_regex(part, r"[.,]\d"))
        for some in (marked[:_EVIDENCE_ROWS], marked[_EVIDENCE_ROWS:]):
            tidied = _tidied(part.take(some))
            point, comma = _fits(tidied, "point"), _fits(tidied, "comma")
            is_presumed = presumes_point & ~np.asarray(pc.match_substring(tidied, ","))
            points, commas = (point & (~comma | is_presumed)).sum(), (comma & ~point).sum()
            if points or commas:
                return "point" if points >= commas else "comma", None
            if doubtful is None and (point & comma).any():
                doubtful = rows.start + int(some[(point & comma).argmax()])
    return None, doubtful


def decimal_marks(sheet: Sheet, columns: Sequence[int], chosen: DecimalMark | None) -> dict[int, DecimalMark]:
    """Each column's mark: the one that it shows, or else the one that the other columns agree on."""
    if chosen:
        return dict.fromkeys(columns, chosen)
    evidence = {column: _evidence(sheet.columns[column], sheet.presumes_point) for column in columns}
    shown = {mark for mark, _ in evidence.values() if mark}
    for column, (_, row) in evidence.items():
        if row is not None and len(shown) != 1:
            raise InvalidError(
                f"line {sheet.line_of(row)}: {sheet.names[column]} is {sheet.cell(column, row)!r}, whose mark could "
                "set off decimals or thousands; give the decimal mark with --decimal point or --decimal comma"
            )
    return {column: mark or min(shown, default="point") for column, (mark, _) in evidence.items()}


def _plain(texts: Column, mark: DecimalMark) -> Column | None:
    """The quick way, for cells that are all bare numbers or empty."""
    if mark == "comma":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        return pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _written(texts: Column, mark: DecimalMark) -> Floats:
    """NaN where missing, and infinite where unreadable."""
    encoded = pc.dictionary_encode(texts)
    tidied = _tidied(encoded.dictionary)
    fits = _fits(tidied, mark)
    bare = pc.replace_substring(pc.replace_substring(tidied.filter(fits), "'", ""), _MARKS[mark][1], "")
    is_missing = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary)), pa.array(_NO_NUMBER))
    values = np.where(is_missing, np.nan, np.inf)
    values[fits] = pc.replace_substring(bare, ",", ".").cast(pa.float64())
    return np.asarray(values[np.asarray(encoded.indices)])


def read_numbers(column: Column, mark: DecimalMark) -> tuple[Floats, Mask]:
    """The values, with NaN where missing, and which cells could not be read."""
    values = np.empty(len(column))
    for rows, part in parts_of(column):
        if pa.types.is_floating(part.type) or pa.types.is_integer(part.type) or pa.types.is_boolean(part.type):
            values[rows] = part.cast(pa.float64(), safe=False)
        else:
            plain = _plain(texts := as_texts(part), mark)
            values[rows] = _written(texts, mark) if plain is None else plain
    is_bad = (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)
    values[is_bad] = np.nan
    return values, is_bad
