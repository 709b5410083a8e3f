"""A column of times, in whatever form, as stamps."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motecast.models.arrays import Floats, Integers, Mask
from motecast.service.tables import numeric_times
from motecast.service.tables.dates import WrittenDate, is_date, order_of
from motecast.service.tables.numbers import read_numbers
from motecast.service.tables.numeric_times import EPOCH_NUMBERS, UNREADABLE
from motecast.service.tables.options import DateOrder
from motecast.service.tables.sheet import Column, as_texts, distinct, parts_of, sample_of
from motecast.service.timeline.stamps import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND

_CLOCK_START = r"\d{1,2}(?::\d\d| ?[AaPp]\.?[Mm])"
_DATE_AND_CLOCK = rf"(?s)^(?P<date>.*?)(?:(?:,?\s+(?:at |- )?|[T_])(?P<clock>{_CLOCK_START}.*))?$"
_CLOCK = (
    r"(?i)^(?P<hour>\d{1,2})(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    "[\\s\N{NARROW NO-BREAK SPACE}\N{NO-BREAK SPACE}]*"
    r"(?:(?P<half>[ap])\.?m\.?|uhr|h)?\s*"
    r"(?P<zone>(?:z|utc|gmt|cet|cest)?(?:(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?)$"
)
_ZONE_HOURS = {"cet": 1, "cest": 2}  # other abbreviations mean different zones in different places
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")
_ISO = "ISO 8601"


class Times(NamedTuple):
    stamps: Integers  # UNREADABLE where there is none
    is_local: Mask
    form: str


def is_clock(text: str) -> bool:
    return re.match(_CLOCK_START, text) is not None and not re.search(r"\d{4}(?<![.,+-]\d{4})(?<!\d{5})", text)


def is_written_time(text: str) -> bool:
    parts = re.match(_DATE_AND_CLOCK, text)
    if parts is None or re.match(_CLOCK, text):
        return False
    return len(text) < 80 and (is_date(parts["date"]) or bool(parts["clock"] and text[0] in "12"))


def numeric_form(sample: Sequence[str]) -> str | None:
    numbers = [float(cell.replace(",", ".")) for cell in sample if _NUMBER.fullmatch(cell)]
    return numeric_times.form_of(np.array(numbers)) if 2 * len(numbers) >= len(sample) else None


def _clocks(texts: Column) -> tuple[Floats, Mask]:
    """Microseconds from midnight, less any zone's offset, or NaN; and which have no zone. An empty text is midnight."""
    encoded = pc.dictionary_encode(texts)
    parts = pc.extract_regex(pc.replace_substring_regex(encoded.dictionary, "^$", "0:00"), _CLOCK)
    text = {field.name: pc.utf8_lower(as_texts(each)) for field, each in zip(parts.type, parts.flatten(), strict=True)}
    hour, minute, second, hours, minutes = (
        np.asarray(pc.utf8_lpad(pc.replace_substring(text[name], ",", "."), 1, "0").cast(pa.float64()))
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half, zone = np.asarray(text["half"]), np.asarray(text["zone"])
    offset = np.where(np.asarray(text["sign"]) == "-", -1, 1) * (hours * HOUR + minutes * MINUTE)
    offset += sum((zone == name) * ahead * HOUR for name, ahead in _ZONE_HOURS.items())
    clock = np.where(half == "", hour, hour % 12 + 12 * (half == "p")) * HOUR + minute * MINUTE + second * SECOND
    fits = np.asarray(parts.is_valid()) & (clock <= DAY) & ((half == "") | (hour <= 12))
    rows = np.asarray(encoded.indices)
    return np.where(fits, np.rint(clock - offset), np.nan)[rows], (zone == "")[rows]


def _standard(part: Column) -> tuple[Integers, bool] | None:
    """The quick way, for real timestamps, or for text that is ISO 8601 throughout."""
    if pa.types.is_timestamp(part.type):
        zones = [part.type.tz]
    else:
        part = as_texts(part)
        part, zones = pc.if_else(pc.equal(part, ""), None, part), [None, "UTC"]
    for zone in zones:
        try:
            # Failing is slow, so a few cells go first.
            for some in (part[:20], part):
                stamps = some.cast(pa.timestamp("us", zone), safe=False)
        except pa.ArrowInvalid:
            continue
        return np.asarray(stamps.cast(pa.int64()).fill_null(UNREADABLE)), zone is None
    return None


def _written_times(column: Column, order: DateOrder | None, line_of: Callable[[int], int]) -> Times:
    """Times of day are read at once. Dates wait until all are known, since any of them may show their order."""
    stamps, is_local = np.empty(len(column), np.int64), np.empty(len(column), bool)
    index: dict[str, int] = {}
    date_of = np.full(len(column), -1, np.int32)
    for rows, part in parts_of(column):
        if standard := _standard(part):
            stamps[rows], is_local[rows] = standard
            continue
        encoded = pc.dictionary_encode(as_texts(part))
        texts, cells = pc.utf8_trim(encoded.dictionary, " \t'\N{NO-BREAK SPACE}"), np.asarray(encoded.indices)
        # Among written times only epoch numbers are safe to take: a stray 2024 is no year.
        is_number = np.asarray(pc.match_substring_regex(texts, r"^-?\d{9,19}(\.\d+)?$"))
        epochs = np.asarray(pc.if_else(is_number, texts, "0").cast(pa.float64()))
        texts = pc.replace_substring_regex(
            texts, r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"
        )
        dates, clocks = pc.extract_regex(texts, _DATE_AND_CLOCK).flatten()
        (names, codes), (clock, has_no_zone) = distinct(pc.if_else(is_number, "", dates)), _clocks(clocks)
        found = np.where(np.isnan(clock), UNREADABLE, np.nan_to_num(clock).astype(np.int64))
        stamps[rows] = np.where(is_number, numeric_times.stamps_of(epochs, EPOCH_NUMBERS), found)[cells]
        is_local[rows] = (has_no_zone & ~is_number)[cells]
        known = np.array([index.setdefault(name, len(index)) for name in names])
        date_of[rows] = np.where(is_number | np.isnan(clock), -1, known[codes])[cells]
    if not index:
        return Times(stamps, is_local, _ISO)
    written = [WrittenDate(text) for text in index]
    order = order or order_of(written, lambda i: line_of(int((date_of == i).argmax())))
    days = [each.day(order) if each.form != "Y" else None for each in written]
    starts = np.array([*(UNREADABLE if day is None else day * DAY for day in days), 0])[date_of]
    stamps += starts
    stamps[starts == UNREADABLE] = UNREADABLE
    forms = (each.described(order) for each, day in zip(written, days, strict=True) if day is not None)
    return Times(stamps, is_local, next(forms, _ISO))


def _numeric_times(column: Column, form: str, has_commas: bool) -> Times:
    stamps, is_local = np.empty(len(column), np.int64), np.full(len(column), form != EPOCH_NUMBERS)
    for rows, part in parts_of(column):
        numbers, _ = read_numbers(pa.chunked_array([part]), "comma" if has_commas else "point")
        stamps[rows] = numeric_times.stamps_of(numbers, form)
    return Times(stamps, is_local, form)


def _add_clocks(times: Times, column: Column) -> None:
    for rows, part in parts_of(column):
        # A spreadsheet keeps a time of day on a date of its own.
        texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(as_texts(part)), r"^1899-12-3\d[T ]", "")
        clock, has_no_zone = _clocks(texts)
        fits = ~np.isnan(clock) & (times.stamps[rows] != UNREADABLE) & np.asarray(pc.not_equal(texts, ""))
        times.stamps[rows] = np.where(fits, times.stamps[rows] + np.nan_to_num(clock).astype(np.int64), UNREADABLE)
        times.is_local[rows] &= has_no_zone


def read_times(columns: Sequence[Column], order: DateOrder | None, line_of: Callable[[int], int]) -> Times:
    """Read a column of times, or one of dates and one of times of day."""
    sample = sample_of(columns[0])
    if form := numeric_form(sample):
        times = _numeric_times(columns[0], form, has_commas=any("," in cell for cell in sample))
        is_other = (times.stamps == UNREADABLE) & (form == EPOCH_NUMBERS)
        if is_other.any():
            others = np.flatnonzero(is_other)
            written = _written_times(columns[0].filter(is_other), order, lambda i: line_of(others[i]))
            times.stamps[others], times.is_local[others] = written.stamps, written.is_local
    else:
        times = _written_times(columns[0], order, line_of)
    if len(columns) > 1:
        _add_clocks(times, columns[1])
    times.stamps[(times.stamps < EARLIEST) | (times.stamps > LATEST)] = UNREADABLE
    return times
