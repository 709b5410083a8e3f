"""From rows to one value a step: events are combined, counters become rates, and gaps may become zeros."""

from collections.abc import Sequence

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Observations
from motecast.models.kernels import kernel
from motecast.service.series.record import Definition
from motecast.service.series.rows import Rows

# A longer run of zeros would teach the model nothing more.
LONGEST_ZERO_RUN = 1024
SMALLEST_MAGNITUDE = 1e-100

MEAN, SUM, LAST, RATE = range(4)
_RULES = {None: MEAN, "mean": MEAN, "sum": SUM, "last": LAST}

# The carry has one row for the series and one for each column.
OPEN_STEP, CLOSED_STEP, RESETS = range(3)
TOTAL, WEIGHT, READING, READ_AT, SEEN = range(5)
CARRY_WIDTH = 5


def new_carry(columns: int) -> Floats:
    carry = np.zeros((1 + columns, CARRY_WIDTH))
    carry[0, OPEN_STEP] = carry[0, CLOSED_STEP] = carry[1:, READING] = np.nan
    return carry


def values_seen(definition: Definition, carry: Floats) -> list[int]:
    """For each target, the closed steps that had a value."""
    return [int(carry.item(1 + column, SEEN)) for column in definition.target_columns]


def rules_of(definition: Definition) -> Integers:
    settings = definition.settings
    rules = {"target": RATE if settings.kind == "counter" else _RULES[settings.aggregate], "category": LAST}
    return np.array([rules.get(column.role, MEAN) for column in definition.columns], np.int64)


@kernel
def _gather(carry: Floats, rules: Integers, time: float, values: Floats) -> None:
    for i, value in enumerate(values):
        column = carry[1 + i]
        if np.isnan(value):
            continue
        if rules[i] == RATE:
            # What a counter gained around a reset is unknown, so that interval counts as missing.
            if value < column[READING]:
                carry[0, RESETS] += 1
            elif value >= column[READING]:
                column[TOTAL] += value - column[READING]
                column[WEIGHT] += time - column[READ_AT]
            column[READING], column[READ_AT] = value, time
        else:
            column[TOTAL] = value + (0.0 if rules[i] == LAST else column[TOTAL])
            column[WEIGHT] = 1.0 + (column[WEIGHT] if rules[i] == MEAN else 0.0)


@kernel
def _close(carry: Floats, rules: Integers, step_length: float, values: Floats) -> int:
    for i in range(len(values)):
        column = carry[1 + i]
        weight = column[WEIGHT] / (step_length if rules[i] == RATE else 1.0)
        values[i] = column[TOTAL] / weight if weight else np.nan
        if abs(values[i]) < SMALLEST_MAGNITUDE:  # products of such values would underflow in the model
            values[i] = 0.0
        column[SEEN] += weight > 0
        column[TOTAL] = column[WEIGHT] = 0.0
    carry[0, CLOSED_STEP], carry[0, OPEN_STEP] = carry[0, OPEN_STEP], np.nan
    return int(carry[0, CLOSED_STEP])


@kernel
def combine(
    carries: Floats,
    spans: Integers,
    rules: Integers,
    steps: Integers,
    times: Integers,
    step_length: float,
    values: Floats,
    zero_row: Floats,
    stays_open: bool,
) -> tuple[Integers, Integers, Floats]:
    """Advance each carry by its span of the rows. Returns where each one's closed steps end, those, and their values.

    `times` count in units of which a step has `step_length`. `zero_row`, unless empty, fills gaps.
    """
    longest_run, room = LONGEST_ZERO_RUN * min(len(zero_row), 1), len(steps) + len(spans)
    for start, end in spans:
        for i in range(start, end):
            room += min(max(steps[i] - steps[i - 1], 0), longest_run) if i > start else longest_run
    closed_steps, closed, count = np.empty(room, np.int64), np.empty((room, len(rules))), 0
    closed_ends = np.empty(len(spans), np.int64)
    for series, carry in enumerate(carries):
        for i in range(spans[series, 0], spans[series, 1]):
            if steps[i] != carry[0, OPEN_STEP]:
                if not np.isnan(carry[0, OPEN_STEP]):
                    closed_steps[count] = _close(carry, rules, step_length, closed[count])
                    count += 1
                if not np.isnan(carry[0, CLOSED_STEP]):
                    for absent in range(max(int(carry[0, CLOSED_STEP]) + 1, steps[i] - longest_run), steps[i]):
                        closed_steps[count], closed[count], carry[0, CLOSED_STEP] = absent, zero_row, absent
                        carry[1:, SEEN] += 1
                        count += 1
                carry[0, OPEN_STEP] = steps[i]
            _gather(carry, rules, float(times[i]), values[i])
        if not stays_open and not np.isnan(carry[0, OPEN_STEP]):
            closed_steps[count] = _close(carry, rules, step_length, closed[count])
            count += 1
        closed_ends[series] = count
    return closed_ends, closed_steps[:count], closed[:count]


def step_each_through(
    definition: Definition, carries: Sequence[Floats], spans: Sequence[tuple[int, int]], rows: Rows, steps: Integers
) -> tuple[Floats, Observations, list[int]]:
    """`step_through` for series of one definition, each with its own span of the rows.

    Their observations come end to end, and last where each one's end.
    """
    grid, settings = definition.grid, definition.settings
    assert grid
    # Months differ in length, but a counter read once a month is expected to give whole months.
    by_steps = grid.step.unit != "microsecond" and not settings.aggregate
    times, step_length = (steps, 1) if by_steps else (rows.stamps.copy(), grid.step.length)
    zeros = [0.0 if column.role == "target" else np.nan for column in definition.columns if settings.gaps == "zero"]
    advanced = np.array(carries)
    closed_ends, closed_steps, values = combine(
        advanced,
        np.array(spans),
        rules_of(definition),
        steps,
        times,
        float(step_length),
        rows.values.copy(),
        np.array(zeros),
        settings.aggregate is not None,
    )
    targets, covariates = values.take(definition.target_columns, 1), definition.covariates_at(closed_steps, values)
    return advanced, Observations(closed_steps, grid.clocks_of(closed_steps), targets, covariates), closed_ends.tolist()


def step_through(definition: Definition, carry: Floats, rows: Rows, steps: Integers) -> tuple[Floats, Observations]:
    """The carry after `rows`, which lie at `steps`, and what the model is to see of them."""
    carries, observations, _ = step_each_through(definition, [carry], [(0, len(rows))], rows, steps)
    return carries[0], observations
