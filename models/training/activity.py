"""What people do through the day and the week: journeys, visits, calls and the power that they use."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from motecast.models.arrays import Floats
from motecast.models.training.calendars import Calendar
from motecast.models.training.episodes import draw_episodes
from motecast.models.training.shapes import Dice, standardised

_HOURS = np.arange(96) / 4  # from the quietest hour of the night
_SATURDAY, _SUNDAY = 5, 6


def _ripple(dice: Dice) -> Floats:
    return standardised(gaussian_filter1d(dice.rng.standard_normal(len(_HOURS)), dice.size(1.5, 12), mode="wrap"))


def _day(dice: Dice, floor: float, rise: float, rush: float) -> Floats:
    """The logarithm of one day's course: a plateau while people are up, with peaks on it."""
    fall = dice.uniform(13, 21)
    course = expit((_HOURS - rise) / dice.size(0.3, 1.5)) * expit((fall - _HOURS) / dice.size(0.5, 2.5))
    for hour in (rise + dice.uniform(0.5, 2), dice.uniform(7, 12), dice.uniform(12.5, 17)):
        course += rush * dice.rng.exponential() * np.exp(-0.5 * ((_HOURS - hour) / dice.size(0.6, 2.5)) ** 2)
    return np.asarray(np.log(floor + (1 - floor) * course))


def _weeks(dice: Dice, floor: float) -> Floats:
    """The logarithm of the course of each weekday [era, weekday, hour], as it is in each of two eras."""
    rise, contrast = dice.uniform(2, 5), 1 - floor
    work = _day(dice, floor, rise, dice.size(0.1, 1.5))
    rest = _day(dice, floor, rise + dice.uniform(0, 3), dice.size(0.05, 0.6)) + dice.uniform(-1, 0.4) * contrast
    rest = work + min(dice.uniform(0, 2), 1) * (rest - work)
    nightlife = contrast * dice.size(0.02, 1) * np.exp(-0.5 * ((_HOURS - dice.uniform(18, 22)) / 2.5) ** 2)
    tilt, own = contrast * dice.size(0.005, 0.1) * _ripple(dice), contrast * dice.size(0.005, 0.12)
    week = np.array(
        [(rest if day >= _SATURDAY else work + tilt * (day - 2) / 2) + own * _ripple(dice) for day in range(7)]
    )
    week += np.array([0, 0.05, 0.15, 0.35, 1, 1, -0.1])[:, None] * nightlife
    week[_SUNDAY] -= contrast * dice.uniform(0, 0.3)
    return np.array([week, week + contrast * dice.size(0.02, 0.4) * _ripple(dice)])


def _days_off(dice: Dice, days: int) -> Floats:
    """How much like a Sunday each date is: holidays, the days beside them, and slack weeks, in which they gather."""
    odds, slack = np.full(days, dice.uniform(0, 0.03)), np.zeros(days)
    for start in np.flatnonzero(dice.rng.random(days) < 1 / 100):
        season = slice(start, start + int(dice.size(3, 18)))
        odds[season], slack[season] = dice.uniform(0.05, 0.4), dice.uniform(0.1, 0.7)
    holidays = (dice.rng.random(days) < odds) * dice.rng.uniform(0.5, 1.4, days)
    off = slack + np.convolve(holidays, [dice.uniform(0, 0.4), 1, dice.uniform(0, 0.6)])[1:-1]
    return np.asarray(off.clip(max=1.8))


def _within_days(dice: Dice, day: int, floor: float) -> Floats:
    time = (dice.time + dice.rng.integers(7 * day)) / day
    date, weeks = time.astype(np.int64), _weeks(dice, floor)
    late = dice.swell(day) * dice.size(0.0005, 0.015)
    place = ((time - date + late) * len(_HOURS)).clip(0, len(_HOURS) - 1.001)
    hour, era = place.astype(np.int64), 0.5 + 0.5 * np.tanh(dice.swell(day * dice.size(10, 120)))

    def course(weekday: np.ndarray | int) -> Floats:
        first, second = weeks[:, weekday, hour] + (place - hour) * (
            weeks[:, weekday, hour + 1] - weeks[:, weekday, hour]
        )
        return np.asarray(first + era * (second - first))

    usual, off = course(date % 7), _days_off(dice, date[-1] + 1)[date]
    # The nights around a holiday are late ones, as on a Saturday.
    values = usual + np.minimum(off, 1) * (course(_SATURDAY + dice.chance(0.5)) - usual)
    values -= off * (1 - floor) * dice.uniform(0, 0.45)
    return np.asarray(gaussian_filter1d(values, 0.1 + min(day / 150, 5)))


def _by_days(dice: Dice, floor: float) -> Floats:
    week = np.log(np.exp(_weeks(dice, floor)[0]).mean(1))
    usual, date = week[(np.arange(dice.length) + dice.rng.integers(7)) % 7], dice.time + dice.rng.integers(365)
    # Some holidays keep their date, and some their weekday.
    off = np.sum([_days_off(dice, 366)[(date % year).astype(int)] for year in (365.25, 364 + dice.chance(0.5))], 0)
    season = dice.size(0.01, 0.4) * dice.living_cycle(365.25) * dice.chance(0.8)
    return np.asarray(
        usual + 0.6 * off.clip(max=2) * (week[_SUNDAY] - usual - dice.uniform(0, 0.5)) + (1 - floor) * season
    )


def draw_activity(dice: Dice, calendar: Calendar) -> Floats:
    """For a calendar of days or parts of days. Everything acts as a factor."""
    day, floor = calendar.day or 1, dice.size(0.01, 0.3) if dice.chance(0.6) else dice.uniform(0.3, 0.85)
    values, unrest = _within_days(dice, day, floor) if calendar.day else _by_days(dice, floor), dice.size(0.02, 0.25)
    noise = dice.size(0.3, 3) * dice.swell(day * dice.size(15, 150))
    for memory in (day * dice.size(0.02, 0.25), day * dice.size(0.3, 2), day * dice.size(3, 40)):
        noise += dice.size(0.15, 1) * dice.wander(memory, dice.shocks())
    if dice.chance(0.5):  # bad weather only ever keeps people at home
        noise -= (
            dice.size(1, 6) * np.logaddexp(0, 3 * (dice.wander(day * dice.size(0.1, 1)) - dice.uniform(0.8, 2))) / 3
        )
    noise += dice.size(0.03, 0.8) * dice.shocks()
    values = values + unrest * (1 - floor) ** 0.5 * noise
    if dice.chance(0.6):
        values += (1 - floor) * dice.size(0.1, 1) * np.minimum(draw_episodes(dice, calendar), 1)
    if dice.chance(0.25):
        values += np.cumsum(dice.events(dice.length / dice.size(1, 5)) * dice.normal()) * dice.size(0.05, 0.8)
    values = np.exp((values - np.median(values)).clip(-12, 6))
    if dice.chance(0.55):
        return np.asarray(dice.rng.poisson(values * dice.size(3, 30_000)), np.float64)
    return np.asarray(values + dice.chance(0.3) * dice.size(0.005, 0.1) * dice.wander(day * dice.size(0.02, 1)))
