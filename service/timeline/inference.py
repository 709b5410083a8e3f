"""Inferring a series' step from its stamps, through gaps, jitter and strays."""

from collections.abc import Iterator

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.timeline.anchors import anchored_to_readings, commonest
from motecast.service.timeline.grid import Grid, weekdays_of
from motecast.service.timeline.stamps import DAY, HOUR, MINUTE, SECOND
from motecast.service.timeline.step import MONTH, Step
from motecast.service.timeline.zones import to_wall

# A stamp this far from its step, as a share of the step, still belongs to it without question.
JITTER = 0.26

_ROUND_LENGTHS = np.array(
    [
        *(1000 * n for n in (1, 2, 5, 10, 20, 50, 100, 200, 250, 500)),
        *(unit * n for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 10, 15, 20, 30)),
        *(HOUR * n for n in (1, 2, 3, 4, 6, 8, 12)),
        *(DAY * n for n in (1, 7, 14)),
    ]
)
_LATELY = 48  # stamps; half of them at a finer pace are a new step, and fewer are strays


def _round_length(length: float) -> int:
    return int(_ROUND_LENGTHS[np.abs(np.log(_ROUND_LENGTHS / length)).argmin()])


def _length_about(gaps: Integers, rank: float) -> int:
    """The length that the gaps around this rank were meant to have."""
    typical = np.sort(gaps)[int(rank * (len(gaps) - 1))]
    alike = gaps[(gaps > 0.55 * typical) & (gaps < 1.5 * typical)]
    exact, share = commonest(alike)
    mean, rounded = alike.mean(), _round_length(alike.mean())
    if share > 0.5 and abs(exact / rounded - 1) > (0.02 if len(alike) > 2 else 0.05):
        return exact
    if abs(mean / rounded - 1) < 0.12:
        return rounded
    notch = max(unit for unit in (1, 1000, SECOND, MINUTE, HOUR, DAY) if unit <= mean / 1.9 or unit == 1)
    return int(round(mean / notch) * notch)


def _monthly_step(gaps: Integers) -> Step | None:
    months = np.rint(gaps / MONTH).astype(np.int64)
    is_close = (months > 0) & (np.abs(gaps - months * MONTH) < 5 * DAY)
    if is_close.mean() < 0.9:
        return None
    # Multiples of one length, unlike months, are a fixed number of days.
    if not (gaps % gaps.min()).any() and len(gaps) > 2 and months.min() % 6:
        return None
    return Step("month", int(np.gcd.reduce(months[is_close])))


def _candidates(stamps: Integers, zone: str) -> Iterator[Step]:
    """Steps that the stamps may have, the likeliest first."""
    gaps = np.diff(stamps)
    if np.median(gaps) > 20 * HOUR:
        gaps = np.maximum(np.diff(to_wall(stamps, zone)), 1)
    if monthly := _monthly_step(gaps):
        yield monthly
    usual = _length_about(gaps, 0.5)
    yield Step.of_length(usual)
    common = int(np.gcd.reduce(gaps))
    for length in (_length_about(gaps, 0.1), _length_about(gaps[-_LATELY // 2 :], 0.5), common):
        if length > usual / 100 or length % DAY == 0:
            yield Step.of_length(length)


def _fits(grid: Grid, stamps: Integers) -> bool:
    """Whether nearly all stamps have a step to themselves, and lie close to it or keep its pace."""
    steps = grid.steps_nearest(stamps)
    misses = (stamps - grid.stamps_of(steps)) / grid.step.length
    is_apart = np.diff(steps) > 0
    is_close = is_apart & (np.maximum(np.abs(misses[1:]), np.abs(misses[:-1])) < JITTER + 0.1 * (len(steps) > 30))
    paces = np.diff(stamps) / grid.step.length
    keeps_pace = (paces > 0.5) & (np.abs(paces - np.rint(paces)) < JITTER / 2)
    return any(good.mean() >= 0.9 and good[-_LATELY:].mean() >= 0.5 for good in (is_close, keeps_pace))


def _skips_weekends(grid: Grid, stamps: Integers) -> bool:
    days = grid.steps_nearest(stamps)
    weekdays = weekdays_of(days)
    is_dense = len(days) >= 0.55 * (days[-1] - days[0])
    return bool(len(days) > 5 and is_dense and weekdays.max() < 5)


def infer_step(stamps: Integers, zone: str, *, business_days: bool = True) -> Step:
    """The step of two or more distinct ascending stamps. Irregular ones get a round step near their median."""
    for step in _candidates(stamps, zone):
        grid = anchored_to_readings(step, stamps, zone)
        if _fits(grid, stamps):
            is_business = business_days and step == Step("day", 1) and _skips_weekends(grid, stamps)
            return Step("business_day", 1) if is_business else step
    return Step.of_length(_round_length(float(np.median(np.diff(stamps)))))
