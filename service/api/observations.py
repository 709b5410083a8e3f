"""From posted JSON to deliveries. A bad row is rejected with its reason, and costs no other row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.service.errors import InvalidError, TooLargeError, quoted
from motecast.service.limits import MAX_COVARIATES, MAX_MAGNITUDE, MAX_NAME_LENGTH, MAX_ROWS, MAX_TARGETS
from motecast.service.series.delivery import ABSENT, SOLE_TARGET, Cells, Delivery, checked_id, tag_of
from motecast.service.timeline.stamps import parse_stamp

_ROW_FIELDS = frozenset(("t", "y", "x", "event_id"))
_NOT_GIVEN = object()
_EXAMPLE = '{"observations": [{"t": "2026-03-01T10:00:00Z", "y": 12.5}]}'

Rejections = list[tuple[int, str]]


def _number(value: Any, name: str) -> float:
    if value is None or value != value:
        return np.nan
    if type(value) is not float and type(value) is not int:
        raise InvalidError(f"{name} is {quoted(value)}; give a number, or null if it is missing")
    if abs(value) > MAX_MAGNITUDE:
        raise InvalidError(f"{name} is {quoted(value)}; give a finite number of at most {MAX_MAGNITUDE:g} in size")
    return float(value)


def _named(values: dict[str, Any], field: str, most: int) -> dict[str, Any]:
    if len(values) > most:
        raise InvalidError(f"{field} has {len(values)} names, and the limit is {most}")
    if not all(0 < len(name) <= MAX_NAME_LENGTH for name in values):
        raise InvalidError(f"each name in {field} must have 1 to {MAX_NAME_LENGTH} characters")
    return values


def _targets(y: Any) -> dict[str, float]:
    if y is _NOT_GIVEN or y == {}:
        raise InvalidError("y is missing; give a number, or null for a missing value")
    if type(y) is dict:
        return {name: _number(value, f"y.{name}") for name, value in _named(y, "y", MAX_TARGETS).items()}
    return {SOLE_TARGET: _number(y, "y")}


def _covariates(x: Any) -> dict[str, float | str]:
    if type(x) is not dict:
        raise InvalidError(f'x is {quoted(x)}; give an object such as {{"temp": 3}}')
    covariates: dict[str, float | str] = {}
    for name, value in _named(x, "x", MAX_COVARIATES).items():
        if type(value) is str and len(value) > MAX_NAME_LENGTH:
            raise InvalidError(f"x.{name} is longer than {MAX_NAME_LENGTH} characters")
        covariates[name] = (
            value if type(value) is str else _number(+value if type(value) is bool else value, f"x.{name}")
        )
    return covariates


class _Gatherer:
    """Collects the good rows of one series, column by column."""

    __slots__ = ("covariates", "heads", "is_text", "targets")

    def __init__(self) -> None:
        self.heads: list[int] = []  # for each row its position, stamp and tag
        self.targets: dict[str, list[float]] = {}
        self.covariates: dict[str, list[Any]] = {}
        self.is_text: dict[str, bool] = {}

    def add(self, position: int, t: Any, y: Any, x: Any, event_id: Any) -> None:
        stamp, is_local = parse_stamp(t)
        targets, covariates = _targets(y), None if x is None else _covariates(x)
        if event_id is not None and type(event_id) not in (str, int):
            raise InvalidError(f"event_id is {quoted(event_id)}; give text or a whole number")
        if covariates:
            self._check_kinds(covariates)
            self._put(covariates, self.covariates)
        self._put(targets, self.targets)
        self.heads += position, stamp, tag_of(is_local, event_id)

    def _check_kinds(self, covariates: dict[str, float | str]) -> None:
        for name, value in covariates.items():
            if value == value and self.is_text.setdefault(name, type(value) is str) != (type(value) is str):
                raise InvalidError(
                    f"x.{name} is {quoted(value)}, but earlier rows hold {'text' if self.is_text[name] else 'numbers'}"
                )

    def _put(self, values: dict[str, Any], columns: dict[str, list[Any]]) -> None:
        row = len(self.heads) // 3
        for name, value in values.items():
            if (column := columns.get(name)) is None:
                column = columns[name] = []
                if len(self.targets) + len(self.covariates) > 2 * (MAX_TARGETS + MAX_COVARIATES):
                    raise TooLargeError(f"a series holds up to {MAX_TARGETS} targets and {MAX_COVARIATES} covariates")
            if len(column) < row:
                column += [ABSENT] * (row - len(column))
            column.append(value)

    def _cells(self, name: str, rows: int) -> Cells:
        given = self.covariates[name]
        if not self.is_text.get(name):
            return Cells(_column(given, rows))
        index: dict[str, int] = {}
        codes = [index.setdefault(value, len(index)) if type(value) is str else value for value in given]
        return Cells(_column(codes, rows), tuple(index))

    def delivery(self, positions: Integers, stamps: Integers, tags: Integers) -> Delivery:
        rows = len(stamps)
        targets = {name: _column(given, rows) for name, given in self.targets.items()}
        covariates = {name: self._cells(name, rows) for name in self.covariates} if self.covariates else {}
        return Delivery(positions, stamps, tags, targets, covariates)


def _column(given: list[float], rows: int) -> Floats:
    return np.array(given if len(given) == rows else given + [ABSENT] * (rows - len(given)), np.float64)


def _deliveries_of(gatherers: dict[str, _Gatherer]) -> dict[str, Delivery]:
    """For the series that have a good row. They share one table of heads, as each small array is costly to make."""
    heads, deliveries, start = list[int](), {}, 0
    for gatherer in gatherers.values():
        heads += gatherer.heads
    positions, stamps, tags = (np.array(heads[field::3], np.int64) for field in range(3))
    for series_id, gatherer in gatherers.items():
        if rows := len(gatherer.heads) // 3:
            own, start = slice(start, start + rows), start + rows
            deliveries[series_id] = gatherer.delivery(positions[own], stamps[own], tags[own])
    return deliveries


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise TooLargeError(f"this request has {rows:,} rows, and the limit is {MAX_ROWS:,}; send it in parts")
    if not rows:
        raise InvalidError("this request has no observations")


def parse_rows(body: Any) -> tuple[Delivery | None, Rejections]:
    """Read {"observations": [{"t", "y", "x", "event_id"}, ...]}. The delivery is None if no row is good."""
    rows = body.get("observations") if type(body) is dict else None
    if type(rows) is not list:
        raise InvalidError(f"the body needs a list under observations, like {_EXAMPLE}")
    if len(body) > 1:
        raise InvalidError(
            f"the body has {quoted(min(set(body) - {'observations'}))} beside observations; settings go in a PUT"
        )
    check_row_count(len(rows))
    gatherer, rejections = _Gatherer(), Rejections()
    for position, row in enumerate(rows):
        try:
            if type(row) is not dict:
                raise InvalidError(f"the row is {quoted(row)}; give an object with t and y")
            if not _ROW_FIELDS.issuperset(row):
                unknown = quoted(min(set(row) - _ROW_FIELDS))
                raise InvalidError(f"{unknown} is not a field of a row; they are t, y, x (for covariates) and event_id")
            gatherer.add(position, row.get("t"), row.get("y", _NOT_GIVEN), row.get("x"), row.get("event_id"))
        except InvalidError as error:
            rejections.append((position, str(error)))
    return _deliveries_of({"": gatherer}).get(""), rejections


def _by_row(body: dict[str, Any], field: str, length: int) -> Sequence[Any]:
    """A field's value in each row. Named targets and covariates may also come as an object of columns."""
    given = body.get(field)
    if given is None and field not in ("id", "t", "y"):
        return [None] * length
    is_named = type(given) is dict and given and field in ("y", "x")
    columns = {f"{field}.{name}": each for name, each in body[field].items()} if is_named else {field: given}
    for name, column in columns.items():
        if type(column) is not list or len(column) != length:
            found = f"has {len(column)} values" if type(column) is list else "is not a list"
            raise InvalidError(f"{name} {found}, but id has {length}; give one value a row in every column")
    if not is_named:
        return list(body[field])
    return [dict(zip(body[field], row, strict=True)) for row in zip(*columns.values(), strict=True)]


def parse_columns(body: Any) -> tuple[dict[str, Delivery], Rejections]:
    """Read {"id": [...], "t": [...], "y": [...]}, with x and event_id if given, as a delivery for each series."""
    if type(body) is not dict or type(body.get("id")) is not list:
        raise InvalidError('the body needs columns of one length, like {"id": ["a"], "t": [1767225600], "y": [12.5]}')
    if unknown := set(body) - _ROW_FIELDS - {"id", "settings", "defaults"}:
        raise InvalidError(f"{quoted(min(unknown))} is not a column; they are id, t, y, x and event_id")
    check_row_count(len(body["id"]))
    columns = [_by_row(body, field, len(body["id"])) for field in ("id", "t", "y", "x", "event_id")]
    gatherers: dict[str, _Gatherer] = {}
    rejections = Rejections()
    for position, (series_id, t, y, x, event_id) in enumerate(zip(*columns, strict=True)):
        try:
            if type(series_id) is not str or series_id not in gatherers:
                gatherers[checked_id(series_id)] = _Gatherer()
            gatherers[series_id].add(position, t, y, x, event_id)
        except InvalidError as error:
            rejections.append((position, str(error)))
    return _deliveries_of(gatherers), rejections
