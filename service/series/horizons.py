"""The steps that a forecast covers."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Integers
from motecast.models.limits import MAX_HORIZON
from motecast.service.errors import InvalidError, quoted
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.stamps import LATEST
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import format_stamps


class Span(NamedTuple):
    steps: Integers
    clocks: Integers
    stamps: Integers
    times: list[str]
    cutoff: str  # the time of the step before


@lru_cache(maxsize=256)
def span_after(grid: Grid, newest_step: int, horizon: int) -> Span:
    if (newest_step + horizon + 1) * grid.step.pace > LATEST:
        raise InvalidError(f"{horizon} steps of {grid.step} reach past the year 9998; ask for fewer")
    steps = np.arange(newest_step, newest_step + 1 + horizon)
    stamps = grid.stamps_of(steps)
    cutoff, *times = format_stamps(stamps, grid.zone)
    return Span(steps[1:], grid.clocks_of(steps[1:]), stamps[1:], times, cutoff)


def parse_horizon(given: object) -> int | Step:
    """A number of steps, or a duration."""
    if isinstance(given, str):
        if any(character.isalpha() for character in given):
            return Step.parse(given)
        given = int(given) if given.isdecimal() and len(given) < 20 else given
    if isinstance(given, bool) or not isinstance(given, int | float) or not 1 <= given <= MAX_HORIZON or given % 1:
        raise InvalidError(f"it is {quoted(given)}; give 1 to {MAX_HORIZON} steps, or a duration such as 7d")
    return int(given)


def steps_in(horizon: int | Step, step: Step) -> int:
    """A horizon in steps; a duration is rounded up."""
    if isinstance(horizon, int):
        return horizon
    exact = horizon.pace / step.pace
    if exact < 0.5:
        raise InvalidError(f"horizon {horizon} is less than one step of {step}; note that m is minutes and M months")
    # The lengths of calendar steps are averages, so 365 days are twelve months.
    if (count := int(np.ceil(exact - 0.02))) > MAX_HORIZON:
        raise InvalidError(f"horizon {horizon} is {count} steps of {step}, and the limit is {MAX_HORIZON} steps")
    return count
