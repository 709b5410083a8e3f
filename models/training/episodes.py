"""Upsets that pass: closures, storms, campaigns and slumps. Most real shocks are of this kind, and few last."""

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.training.calendars import Calendar
from motecast.models.training.shapes import Dice


def _course(dice: Dice, duration: int) -> Floats:
    """From onset to recovery, with a peak of about 1."""
    kind, time = dice.rng.random(), np.arange(4 * duration) / duration
    if kind < 0.35:
        return np.ones(duration)
    if kind < 0.7:  # a sudden blow and a gradual recovery
        return np.asarray(np.minimum((time + 1 / duration) / dice.size(0.02, 0.5), 1) * np.exp(-1.5 * time))
    return np.asarray(np.sin(np.pi * (np.arange(2 * duration) + 0.5) / (2 * duration)) ** dice.size(0.5, 2))


def draw_episodes(dice: Dice, calendar: Calendar) -> Floats:
    """Zero but for a few episodes of about unit depth, which mostly go one way."""
    is_in_days = calendar.day and dice.chance(0.6)
    usual = calendar.day * dice.size(0.1, 1.5) if is_in_days else dice.size(1, 16)
    episodes, sign = np.zeros(dice.length), dice.sign(0.4)
    for start in np.flatnonzero(dice.events(usual * dice.size(8, 150)))[:200]:
        course = _course(dice, int(usual * np.exp(0.7 * dice.rng.standard_normal())) + 1)[: dice.length - start]
        episodes[start : start + len(course)] += course * sign * dice.sign(0.9) * dice.size(0.3, 2.5)
    return episodes
