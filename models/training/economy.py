"""Sales, output and jobs: growth that comes and goes, slumps, and a season that acts as a factor."""

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.training.calendars import Calendar
from motecast.models.training.episodes import draw_episodes
from motecast.models.training.shapes import Dice, decayed


def draw_economy(dice: Dice, calendar: Calendar) -> Floats:
    """For a calendar whose main cycle is the year, or which has none."""
    year = calendar.main or 1
    pace, unrest = dice.size(0.01, 0.12) / year, np.exp(dice.size(0.15, 0.8) * dice.swell(year * dice.size(2, 10)))
    growth = dice.rng.normal(0.6, 0.8) + dice.size(0.2, 1.2) * dice.swell(year * dice.size(4, 30))
    growth += dice.size(0.2, 1.5) * dice.wander(year * dice.size(0.3, 3), dice.shocks())
    steps = dice.size(0.05, 1.5) * np.sqrt(year) * dice.shocks() * unrest
    values = pace * (np.cumsum(growth) + decayed(steps, 1.0 if dice.chance(0.6) else np.exp(-1 / (2 * year))))
    noise = dice.size(0.001, 0.25)
    values += noise * unrest * decayed(dice.shocks(), dice.uniform(-0.25, 0.5))
    if calendar.main and dice.chance(0.8):
        shapes = (dice.swell(year * dice.size(4, 25)) * dice.repeated(year, dice.time) for _ in range(3))
        season = dice.repeated(year, dice.time) + dice.size(0.03, 0.35) * sum(shapes)
        values += min(noise * dice.size(0.5, 15), 0.5) * season
    if dice.chance(0.35):
        values += draw_episodes(dice, calendar) * min((noise + pace) * dice.size(1, 12), 0.6)
    values = (values - np.median(values)).clip(-12, 12)
    return np.asarray(np.exp(values) if dice.chance(0.6) else np.logaddexp(0, 2 + 2 * values))
