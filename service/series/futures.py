"""What is known of the covariates in the steps ahead: given with a question, or stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Future
from motecast.service.errors import InvalidError, NotReadyError, quoted
from motecast.service.limits import MAX_MAGNITUDE
from motecast.service.series.columns import Column
from motecast.service.series.draft import Draft
from motecast.service.series.horizons import Span, span_after, steps_in
from motecast.service.series.record import Definition, Series
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import format_stamps

Value = float | str  # of a covariate; a boolean is a number
# For each covariate, a value for each step ahead, or one for all of them.
Assumed = Mapping[str, Sequence[Value | None] | Value]


def _code_of(column: Column, value: Value, time: str) -> float:
    if column.role == "category":
        if value not in column.levels:
            raise InvalidError(
                f"the future of {column.name!r} at {time} is {quoted(value)}, which the series has never seen; "
                f"its levels are {', '.join(column.levels)}"
            )
        return column.levels.index(value)
    if isinstance(value, str) or not abs(value) <= MAX_MAGNITUDE:
        raise InvalidError(f"the future of {column.name!r} at {time} is {quoted(value)}; give a finite number")
    return value


def _coded_path(column: Column, given: Sequence[Value | None], times: Sequence[str]) -> list[float]:
    codes = []
    for i, time in enumerate(times):
        if (value := given[i] if i < len(given) else None) is None:
            raise InvalidError(
                f"the future of {column.name!r} has no value for {time}, step {i + 1} of {len(times)}; "
                "give one for every step, or ask for a shorter horizon"
            )
        codes.append(_code_of(column, value, time))
    return codes


def _planned_path(definition: Definition, name: str, steps: Integers) -> list[Value | None] | None:
    planned = definition.planned.get(name, {})
    by_step = dict(zip(definition.steps_of(np.array(list(planned), np.int64)).tolist(), planned.values(), strict=True))
    path = [by_step.get(step) for step in steps.tolist()]
    return path if any(value is not None for value in path) else None


def _check_names(definition: Definition, assumed: Assumed) -> None:
    names = [column.name for column in definition.columns if column.role != "target"]
    for name in assumed:
        if name not in names:
            known = f"its covariates are {', '.join(names)}" if names else "post its past values as x first"
            raise InvalidError(f"this series has no covariate {quoted(name)}; {known}")
        if name in definition.settings.past_covariates:
            raise InvalidError(f"{name!r} is one of past_covariates, so it takes no future; leave it out")


def _future_values(definition: Definition, span: Span, assumed: Assumed, notes: list[str]) -> Floats:
    settings, values, unknown = (
        definition.settings,
        np.full((len(span.steps), len(definition.columns)), np.nan),
        [],
    )
    for i, column in enumerate(definition.columns):
        if column.role == "target" or column.name in settings.past_covariates:
            continue
        given = assumed[column.name] if column.name in assumed else _planned_path(definition, column.name, span.steps)
        if given is None and column.name not in settings.future_covariates:
            unknown.append(column.name)
        else:
            path = [given] * len(span.steps) if isinstance(given, str | float | int) else given or []
            values[:, i] = _coded_path(column, path, span.times)
    if unknown:
        notes.append(
            f"No future was given for {', '.join(unknown)}, so the forecast expects the usual values. "
            "Post or store a future, or list them in past_covariates."
        )
    return values


def future_of(series: Series, horizon: int | Step, assumed: Assumed, notes: list[str]) -> tuple[Span, Future]:
    definition = series.definition
    assert definition.grid
    span = span_after(definition.grid, series.tally.newest_step, steps_in(horizon, definition.grid.step))
    if assumed:
        _check_names(definition, assumed)
    if len(definition.columns) > len(definition.target_columns) or definition.inputs:
        covariates = definition.covariates_at(span.steps, _future_values(definition, span, assumed, notes))
    else:
        covariates = np.empty((len(span.steps), 0))
    return span, Future(span.steps, span.clocks, covariates)


def with_future(draft: Draft, stamps: Integers | None, planned: Mapping[str, Sequence[Value | None]]) -> Draft:
    """Store the future of some covariates: at the given stamps, or else from the step after the newest."""
    definition, grid, plans = draft.definition, draft.definition.grid, {}
    if grid is None or not len(draft.rows):
        raise NotReadyError("a future needs a step to lie on; post at least two observations first")
    _check_names(definition, planned)
    columns = {column.name: column for column in definition.columns if column.role != "target"}
    newest_step = int(grid.steps_of(draft.rows.stamps[-1:])[0])
    for name, values in planned.items():
        at = span_after(grid, newest_step, len(values)).stamps if stamps is None else stamps
        if len(at) != len(values):
            raise InvalidError(f"the future of {name!r} has {len(values)} values for {len(at)} times")
        for value, time in zip(values, format_stamps(at, grid.zone), strict=True):
            if value is not None:
                _code_of(columns[name], value, time)
        plans[name] = {stamp: value for stamp, value in zip(at.tolist(), values, strict=True) if value is not None}
    return replace(draft, definition=replace(definition, planned=definition.planned | plans))


def without_future(draft: Draft) -> Draft:
    return replace(draft, definition=replace(draft.definition, planned={}))


def planned_future(series: Series) -> dict[str, object]:
    """The stored future that still lies ahead, in the form that stores it."""
    planned, zone = series.definition.planned, series.definition.settings.timezone
    stamps = sorted({stamp for plan in planned.values() for stamp in plan if stamp > series.tally.newest_stamp})
    return {
        "t": format_stamps(np.array(stamps, np.int64), zone),
        "future": {name: [plan.get(stamp) for stamp in stamps] for name, plan in planned.items()},
    }
