"""The calendars of synthetic series, and the seasonal patterns that go with each."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from motecast.models.arrays import Floats
from motecast.models.training.shapes import Dice


@dataclass(frozen=True)
class Calendar:
    cycles: tuple[int, ...]  # what the model is told, in steps; the series need not show them
    length: int  # a long history
    horizon: int  # the furthest that people usually look
    seasonal: float  # the chance that the main cycle shows
    day: int = 0  # steps in a day, where days are divided
    is_declared: bool = False  # by a user, so that no other cycle is looked for

    @property
    def main(self) -> int:
        return self.cycles[len(self.cycles) // 3] if self.cycles else 0


_DAILY = Calendar((7, 364), 2600, 30, 0.7)
# Of the examples. A longer series gives more of them, by the root of its length.
_SHARES = {
    Calendar((60, 3600, 86400), 12000, 300, 0.3): 0.4,
    Calendar((240, 5760, 40320), 20000, 500, 0.5, day=5760): 0.4,
    Calendar((60, 1440, 10080), 16000, 240, 0.55, day=1440): 1.5,
    Calendar((12, 288, 2016), 5000, 72, 0.55, day=288): 11,
    Calendar((6, 144, 1008), 4000, 72, 0.75, day=144): 1.5,
    Calendar((4, 96, 672), 4000, 96, 0.8, day=96): 3,
    Calendar((48, 336), 3400, 64, 0.88, day=48): 7,
    Calendar((24, 168), 3000, 48, 0.85, day=24): 26,
    Calendar((8, 56), 2000, 32, 0.8, day=8): 1,
    Calendar((4, 28), 1500, 28, 0.8, day=4): 1,
    _DAILY: 15,
    Calendar((5, 260), 2600, 32, 0.25): 4,
    Calendar((52,), 1100, 16, 0.6): 11,
    Calendar((12,), 700, 18, 0.85): 8,
    Calendar((4,), 220, 8, 0.8): 3,
    Calendar((), 2000, 32, 0.0): 4,
    Calendar((), 90, 8, 0.0): 2,
}
_DECLARED_SHARE = 0.03


def draw_calendar(rng: np.random.Generator) -> Calendar:
    """A calendar that a step implies, or now and then up to three cycles that a user declared."""
    if rng.random() < _DECLARED_SHARE:
        longest = 300 if rng.random() < 0.85 else 3000
        cycles = sorted({int(2 * longest ** rng.random()) for _ in range(rng.choice([1, 1, 2, 3]))})
        return Calendar(tuple(cycles), max(3000, 5 * cycles[-1]), max(64, cycles[0] // 4), 0.95, is_declared=True)
    shares = np.array([share / np.sqrt(calendar.length) for calendar, share in _SHARES.items()])
    return list(_SHARES)[rng.choice(len(shares), p=shares / shares.sum())]


def _with_days_off(dice: Dice, workday: Floats, day: int) -> Floats:
    """Weekends and holidays have a shape of their own, and every weekday differs a little."""
    date = (np.arange(dice.length) + dice.rng.integers(7 * day)) // day
    is_off = (date % 7 >= 5) | (dice.rng.random(date[-1] + 1) < 0.02)[date]
    blend = gaussian_filter1d(is_off.astype(np.float64), min(dice.size(0.2, 0.3 + day / 12), 20))
    day_off = dice.living_cycle(day) * dice.uniform(0, 0.8) - dice.uniform(-0.3, 1.5)
    season = workday + blend * dice.uniform(0.1, 1) * (day_off - workday)
    points = min(7 * day, 336)
    week = gaussian_filter1d(dice.rng.standard_normal(points), points / 7 / dice.size(3, 24), mode="wrap")
    season += dice.size(0.05, 1.2) * np.interp(dice.time * points / (7 * day) % points, range(points), week)
    if dice.chance(0.4):
        season += dice.size(0.05, 0.5) * dice.rng.standard_normal(7)[date % 7] * dice.repeated(day, dice.time)
    return np.asarray(season)


def _working_week(dice: Dice) -> Floats:
    weekday = np.arange(7)
    week = -1.0 * (weekday >= 5) - dice.uniform(0, 0.5) * (weekday == 6)
    week += dice.size(0.03, 0.3) * dice.rng.standard_normal(7)
    is_holiday = (dice.rng.random(366) < 0.03)[(dice.time % 365.25).astype(np.int64)]
    ordinary = week[(np.arange(dice.length) + dice.rng.integers(7)) % 7]
    return np.asarray(np.where(is_holiday, week.min(), ordinary) * 2 * dice.sign(0.67))


def draw_season(dice: Dice, calendar: Calendar) -> Floats:
    """The seasonal part of a series whose noise has about unit size."""
    season = np.zeros(dice.length)
    if dice.chance(calendar.seasonal):
        # A year is not a whole number of weeks, but much weekly data follows a 52-week trading calendar.
        season = dice.living_cycle(52.18 if calendar.main == 52 and dice.chance(0.6) else calendar.main)
        if calendar.day and dice.chance(0.65):
            season = _with_days_off(dice, season, calendar.day)
        elif calendar is _DAILY and dice.chance(0.5):
            season = _working_week(dice) + 0.2 * season
        season *= dice.size(2, 50) if dice.chance(0.6) else dice.size(0.3, 3)
    for period in calendar.cycles:
        if period < calendar.main and dice.chance(0.2):
            season += dice.repeated(period, dice.time) * dice.size(0.3, 8)
        elif period > calendar.main and not calendar.day and dice.chance(0.2 if period == 260 else 0.55):
            season += dice.living_cycle({364: 365.25, 260: 260.9}.get(period, period)) * dice.size(0.5, 10)
    if dice.chance(0.06):  # a cycle that the model is not told of
        season += dice.living_cycle(dice.odd_period()) * dice.size(0.5, 15)
    return season
