"""What the weather and other slow processes do: heat, sunshine, pollution, and waves that come about once a lap."""

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.training.shapes import Dice, decayed, standardised


def _smooth(dice: Dice, memory: float, inertia: float) -> Floats:
    """A wandering with momentum, of unit variance."""
    keep = np.exp(-1 / inertia)
    impulses = dice.wander(memory, dice.shocks())
    impulses[0] /= 1 - keep
    return standardised(decayed(impulses, keep))


def draw_weather(dice: Dice, day: int) -> Floats:
    """Spells of some days, under a daily cycle whose height differs from one day to the next."""
    spells = _smooth(dice, day * dice.size(0.3, 4), day * dice.size(0.01, 0.2))
    spells += dice.size(0.2, 2) * dice.swell(day * dice.size(10, 150))
    fine = _smooth(dice, day * dice.size(0.3, 3), day * dice.size(0.02, 0.3)) + dice.uniform(-0.5, 0.5) * spells
    gusts = dice.wander(day * dice.size(0.01, 0.25), dice.shocks()) * np.exp(dice.size(0.1, 0.6) * dice.swell(day))
    kind = dice.rng.random()
    if kind < 0.15:  # sunshine
        sun = np.sin(2 * np.pi * (dice.time / day + dice.rng.random())) + 0.2 * dice.swell(120 * day)
        clouds = dice.size(0.5, 3) * (fine + dice.size(0.1, 1) * gusts) + dice.uniform(0, 3)
        return np.asarray(np.maximum(sun, 0) ** dice.uniform(0.7, 1.8) / (1 + np.exp(-clouds.clip(-20, 20))))
    height = dice.size(0.2, 3 if dice.chance(0.75) else 60)
    cycle = dice.living_cycle(day) * height * np.exp(dice.uniform(0.1, 0.6) / max(height / 2, 1) * fine.clip(-3, 2))
    values = spells + cycle + dice.size(0.03, 0.8) * gusts + dice.size(0.005, 0.3) * dice.shocks()
    if kind < 0.55:
        return np.asarray(values + dice.uniform(-2, 30))
    values = standardised(values).clip(-6, 6)
    if kind < 0.85:  # a concentration
        values = np.exp(values * dice.uniform(0.3, 1.1))
        return np.asarray(np.rint(values * dice.size(2, 100)) if dice.chance(0.5) else values)
    return np.asarray(np.tanh(np.logaddexp(0, 2 * values + dice.uniform(-1, 2)) / dice.size(2, 15)))


def draw_waves(dice: Dice, period: float) -> Floats:
    """A wave in each lap, early or late and high or low, which grows and fades by a factor each step."""
    lateness, width, power = dice.size(0.01, 0.12), dice.size(0.03, 0.2), dice.uniform(1, 2)
    unevenness, skew, waves = dice.uniform(0.1, 0.7), dice.size(0.8, 2), np.zeros(dice.length)
    laps = np.arange(-1, dice.length / period + 1) + dice.rng.random()
    out_of_season = (laps + dice.rng.random(len(laps)))[dice.rng.random(len(laps)) < dice.uniform(0, 0.4)]
    for lap in (*laps, *out_of_season):
        peak = period * (lap + lateness * dice.rng.standard_t(4))
        span = slice(max(int(peak - period), 0), max(int(peak + period), 0))
        away = (dice.time[span] - peak) / (period * width * dice.size(0.7, 1.4))
        waves[span] += np.exp(
            unevenness * dice.rng.standard_normal() - np.abs(np.where(away > 0, away / skew, away)) ** power
        )
    base = dice.size(0.02, 1) * np.exp(dice.size(0.05, 0.6) * np.sin(2 * np.pi * dice.time / period))
    noise = _smooth(dice, period * dice.size(0.05, 0.5), period * dice.size(0.005, 0.06)) * dice.size(0.08, 0.55)
    noise += dice.size(0.01, 0.15) * dice.shocks() + dice.size(0.03, 0.7) * dice.swell(period * dice.size(2, 15))
    values = (base + waves) * np.exp(noise.clip(-5, 5))
    return np.asarray(dice.rng.poisson(values * dice.size(30, 1e5)) if dice.chance(0.5) else values, np.float64)
