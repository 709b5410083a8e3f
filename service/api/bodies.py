"""Sizing up a body before it is parsed, since a few megabytes of brackets or commas become gigabytes of objects."""

import re
from typing import Any

import numpy as np
import pydantic_core

from motecast.service.errors import MalformedError, TooLargeError
from motecast.service.limits import MAX_BODY_VALUES, MAX_COLUMNS, MAX_CONTAINERS, MAX_NESTING, MAX_ROWS

_DECLARED_SEPARATOR = re.compile(rb'(?i)(?:\xef\xbb\xbf)?"?sep=(.)')
_BLOCK = 2**20


def _check(count: int, what: str, limit: int) -> None:
    if count > limit:
        raise TooLargeError(f"the body has {count:,} {what}, and the limit is {limit:,}; send it in parts")


def _check_json_size(body: bytes) -> None:
    """Counts the commas and opening brackets that are outside strings."""
    text = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in body else body, np.uint8)
    values, containers, was_in_string = 1, 0, False
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        is_outside = np.logical_xor.accumulate(block == ord('"')) == was_in_string
        values += int(np.count_nonzero(is_outside & (block == ord(","))))
        containers += int(np.count_nonzero(is_outside & ((block == ord("[")) | (block == ord("{")))))
        was_in_string = not is_outside[-1]
    _check(values, "values", MAX_BODY_VALUES)
    _check(containers, "lists and objects", MAX_CONTAINERS)


def parse_json(body: bytes) -> Any:
    """NaN is let through, since Python and pandas write it for a missing value."""
    if len(body) > MAX_CONTAINERS:
        _check_json_size(body)
    try:
        return pydantic_core.from_json(body, allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise MalformedError(f"the body is not JSON within the limit of {MAX_NESTING} levels of nesting") from None
        raise MalformedError(f"the body is not JSON: {error}. To post CSV, set Content-Type: text/csv") from None


def check_table_size(body: bytes) -> None:
    """Only reading finds the exact rows, so this leaves room for a preamble and blank lines."""
    text = np.frombuffer(body, np.uint8)
    line_end = max(b"\n\r", key=lambda end: np.count_nonzero(text == end))
    if (lines := np.count_nonzero(text == line_end)) > 2 * MAX_ROWS + 1000:
        raise TooLargeError(f"this request has {lines:,} lines, and the limit is {MAX_ROWS:,} rows; send it in parts")
    declared = _DECLARED_SEPARATOR.match(body)
    separator = declared[1][0] if declared else max(b"\t;|,", key=lambda each: np.count_nonzero(text == each))
    _check(int(np.count_nonzero(text == separator)), "values", MAX_BODY_VALUES)
    line_numbers = np.flatnonzero(text == line_end).searchsorted(np.flatnonzero(text == separator))
    _check(int(np.bincount(line_numbers, minlength=1).max()) + 1, "columns", MAX_COLUMNS)
