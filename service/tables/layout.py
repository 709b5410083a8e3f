"""Which column is what: the time, the id, the values and their covariates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow.compute as pc

from motecast.service.errors import InvalidError, quoted
from motecast.service.tables.numbers import holds_numbers
from motecast.service.tables.options import NONE, TableOptions
from motecast.service.tables.sheet import Sheet, sample_of
from motecast.service.tables.table import some_of
from motecast.service.tables.times import is_clock, is_written_time, numeric_form

TIME_NAMES = ("ds", "t", "timestamp", "datetime", "date", "time", "day", "week", "month", "quarter", "year", "period")
_ID_NAMES = ("unique_id", "id", "series_id", "item_id")
_INDEX_NAMES = ("", "index", "#", "row")


@dataclass(frozen=True)
class Layout:
    """Columns by their number in the sheet."""

    time: list[int]  # one, or the date and the time of day
    id: list[int]  # joined, if there are several
    event_id: int | None
    values: dict[int, dict[str, int]]  # each value column, with its covariates by name
    ignored: list[int]

    @property
    def covariates(self) -> list[int]:
        return sorted({column for named in self.values.values() for column in named.values()})


def key_of(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


class _Header:
    """Hands out each column once."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.names, self.free = sheet, sheet.names, dict.fromkeys(range(len(sheet.names)))
        self.sample = cache(lambda column: sample_of(sheet.columns[column]))
        self.by_key = defaultdict[str, list[int]](list)
        for column, name in enumerate(self.names):
            self.by_key[key_of(name)].append(column)

    def find(self, name: str) -> int | None:
        alike = self.by_key.get(key_of(name), [])
        found = [column for column in alike if self.names[column] == name.strip()] or alike
        if len(found) > 1:
            raise InvalidError(
                f"line {self.sheet.first_line - 1}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{quoted(name)}; rename one, or name them all with --column-names A,B,... and "
                f"--header-line {self.sheet.first_line - 1}"
            )
        return found[0] if found else None

    def take(self, column: int) -> int:
        if column not in self.free:
            raise InvalidError(f"the column {self.names[column]!r} cannot have two roles; name it in one option only")
        del self.free[column]
        return column

    def named(self, name: str, option: str) -> int:
        if (column := self.find(name)) is None:
            raise InvalidError(f"{option} {name}: there is no such column; the columns are {some_of(self.names)}")
        return self.take(column)

    def usual(self, names: Sequence[str]) -> int | None:
        return next((self.take(column) for name in names if (column := self.find(name)) in self.free), None)

    def optional(self, chosen: str | None, option: str, usual: Sequence[str]) -> int | None:
        return None if chosen == NONE else self.named(chosen, option) if chosen else self.usual(usual)

    def mostly(self, holds: Callable[[str], bool]) -> list[int]:
        samples = {column: self.sample(column)[:9] for column in self.free}
        return [column for column, cells in samples.items() if cells and 2 * sum(map(holds, cells)) >= len(cells)]

    def listed(self, columns: Sequence[int]) -> str:
        return some_of([self.names[column] or f"column {column + 1}" for column in columns])


def _time_columns(header: _Header, chosen: Sequence[str]) -> list[int]:
    if chosen:
        taken = [header.named(name, "--time-column") for name in chosen]
    elif (standard := header.usual(TIME_NAMES[:2])) is not None:
        taken = [standard]
    else:
        found = header.mostly(is_written_time)
        if not found:
            named = [column for column in header.free if key_of(header.names[column]) in TIME_NAMES]
            first = [column for column in header.free if numeric_form(header.sample(column))][:1]
            found = [column for column in named if not any(map(is_clock, header.sample(column)))] or first
        if len(found) != 1:
            cause = f"{header.listed(found)} all hold times" if found else "no column holds dates or times"
            raise InvalidError(f"{cause}; name the one to use with --time-column NAME")
        taken = [header.take(found[0])]
    if len(taken) == 1 and not any(":" in cell.replace("00:00:00", "") for cell in header.sample(taken[0])):
        clocks = header.mostly(is_clock)
        if len(clocks) > 1 and not chosen:
            example = f"{header.names[taken[0]]},{header.names[clocks[0]]}"
            raise InvalidError(f"{header.listed(clocks)} all hold times of day; choose, as in --time-column {example}")
        taken += [header.take(clocks[0])] if len(clocks) == 1 else []
    return taken


def _owned_covariates(header: _Header) -> dict[int, dict[str, int]]:
    """A column NAME:OTHER belongs to the column NAME, if there is one."""
    owned = defaultdict[int, dict[str, int]](dict)
    for column in list(header.free):
        name, _, other = header.names[column].rpartition(":")
        if name and other.strip() and (owner := header.find(name)) is not None and owner in header.free:
            owned[owner][other.strip()] = header.named(header.names[column], "--covariates")
    return owned


def _refuse_unnamed_ids(header: _Header, time: int, texts: Sequence[int]) -> None:
    """Text that varies, beside times that repeat, is a long file whose id column has another name."""
    cells = header.sheet.columns
    varying = [column for column in texts if len(header.sample(column)) > 1]
    if varying and pc.count_distinct(cells[time]).as_py() < 0.9 * len(cells[time]):
        raise InvalidError(
            f"times repeat, and {header.listed(varying)} could tell series apart; give --id-column "
            f"{header.names[varying[0]]}, or --id-column none if all rows are of one series"
        )


def _value_columns(header: _Header, options: TableOptions, time: int, has_id: bool, is_long: bool) -> list[int]:
    if is_long and not options.multivariate and (y := header.usual(["y"])) is not None:
        return [y]
    named = [column for column in header.free if header.names[column]]
    numeric = [column for column in named if holds_numbers(header.sample(column))]
    if not has_id and not options.id_column:
        _refuse_unnamed_ids(header, time, sorted(set(named) - set(numeric)))
    filled = [column for column in numeric if header.sample(column)]
    if not (found := (filled if is_long else numeric) or (named if len(named) == 1 else [])):
        raise InvalidError(f"no column of {some_of(header.names)} holds numbers; give --value-column NAME")
    return [header.named(header.names[column], "--value-column") for column in found]


def _is_row_counter(header: _Header, column: int) -> bool:
    name, cells = key_of(header.names[column]), header.sample(column)
    return (name in _INDEX_NAMES or name.startswith("unnamed:")) and all(map(str.isdecimal, cells))


def layout_of(sheet: Sheet, options: TableOptions, is_one_series: bool) -> Layout:
    header, wants_covariates = _Header(sheet), options.covariates != (NONE,)
    values = [header.named(name, "--value-column") for name in options.value_column]
    shared = [header.named(name, "--covariates") for name in options.covariates if wants_covariates]
    event_id = header.optional(options.event_id_column, "--event-id-column", ["event_id"])
    named_ids = (header.optional(name, "--id-column", _ID_NAMES) for name in options.id_column or [None])
    id_columns = [column for column in named_ids if column is not None]
    time = _time_columns(header, options.time_column)
    is_long = bool(id_columns) or is_one_series
    has_counter = 0 in header.free and len(header.free) + len(values) > 1 and _is_row_counter(header, 0)
    counter = [header.take(0)] if has_counter else []
    header.free |= dict.fromkeys(values)
    owned = _owned_covariates(header)
    values = [*map(header.take, values)] or _value_columns(header, options, time[0], bool(id_columns), is_long)
    if is_long and len(values) > 1 and not options.multivariate:
        raise InvalidError(
            f"{header.listed(values)} could each be the value; choose, as in --value-column "
            f"{sheet.names[values[0]]}, or forecast them together with --multivariate"
        )
    has_named = options.id_column or options.time_column or options.value_column or options.covariates
    if is_long and not has_named and [key_of(sheet.names[column]) for column in values] == ["y"]:
        shared = [header.named(sheet.names[each], "--covariates") for each in list(header.free) if sheet.names[each]]
    covariates: dict[int, dict[str, int]] = {}
    for value in values:
        # The targets of one series share their covariates, so there the owner stays in the name.
        prefix = f"{sheet.names[value]}:" if options.multivariate and len(values) > 1 else ""
        own = {prefix + name: column for name, column in owned[value].items() if wants_covariates}
        covariates[value] = {sheet.names[column]: column for column in shared} | own
    used = {
        *time,
        *id_columns,
        event_id,
        *values,
        *(column for each in covariates.values() for column in each.values()),
    }
    unused = [column for column in range(len(sheet.names)) if column not in used]
    ignored = [column for column in unused if column in counter or sheet.names[column] or header.sample(column)]
    return Layout(time, id_columns, event_id, covariates, ignored)
