"""Hourly series with a cycle that the calendar does not imply."""

import numpy as np

from bench.models import DECILES, HOURLY, pinball, rolling_paths
from motecast.models.forecaster import Forecaster
from motecast.models.summary import summarise

HORIZON = 24
CYCLES = {
    "sine of 17": (17, lambda time: np.sin(2 * np.pi * time / 17)),
    "sawtooth of 37": (37, lambda time: time % 37 / 18 - 1),
}


def undeclared_over_declared(model: Forecaster, name: str, length: int, noise: float, draws: int) -> float:
    """The ratio of losses over ten windows after `length` points. The cycle's amplitude is 1."""
    (period, wave), starts, losses = CYCLES[name], length + 11 * np.arange(10), np.zeros(2)
    for seed in range(draws):
        time = np.arange(starts[-1] + HORIZON)
        values = 5 + wave(time + 5 * seed) + noise * np.random.default_rng(seed).standard_normal(len(time))
        for i, cycles in enumerate((HOURLY, (period,))):
            quantiles = summarise(rolling_paths(model, values, starts, HORIZON, cycles)[:, 0], DECILES).quantiles
            losses[i] += pinball(quantiles, values[starts[:, None] + np.arange(HORIZON)])
    return float(losses[0] / losses[1])
