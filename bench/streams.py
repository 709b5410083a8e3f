"""Synthetic streams that are stable or change once, and the events that the product finds in a stream."""

import numpy as np
from scipy.signal import lfilter

from motecast.models.drift.events import KINDS
from motecast.models.drift.monitored import Monitored
from motecast.models.drift.watch import head_of
from motecast.models.forecaster import Observations, Shape

CHANGE_AT = 500


def _season(length: int) -> np.ndarray:
    return 10 * np.sin(2 * np.pi * np.arange(length) / 24)


def _autoregression(shocks: np.ndarray, keep: float) -> np.ndarray:
    return lfilter([1], [1, -keep], shocks)


STABLE = {
    "noise": lambda rng, n: rng.standard_normal(n),
    "AR(1)": lambda rng, n: _autoregression(rng.standard_normal(n), 0.7),
    "seasonal": lambda rng, n: _season(n) + rng.standard_normal(n),
    "trending": lambda rng, n: 0.1 * np.arange(n) + rng.standard_normal(n),
    "random walk": lambda rng, n: rng.standard_normal(n).cumsum(),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "heavy tails": lambda rng, n: rng.standard_t(3, n),
}

# Each change: its kind, the steps within which it must be reported, and the stream given noise and what is after it.
CHANGES = {
    "3-sd level shift, noise": ("level", 20, lambda e, after: e + 3 * after),
    "3-sd level shift, seasonal": ("level", 20, lambda e, after: e + 3 * after + _season(len(e))),
    "tripled noise": ("volatility", 40, lambda e, after: e * (1 + 2 * after)),
    "tripled noise, seasonal": ("volatility", 40, lambda e, after: e * (1 + 2 * after) + _season(len(e))),
    "AR(1) from 0.5 to -0.5": (
        "dynamics",
        80,
        lambda e, after: np.where(after, _autoregression(e, -0.5), _autoregression(e, 0.5)),
    ),
}


def changed_stream(name: str, rng: np.random.Generator) -> np.ndarray:
    _, within, make = CHANGES[name]
    return make(rng.standard_normal(CHANGE_AT + within), np.arange(CHANGE_AT + within) >= CHANGE_AT)


def events_in(model: Monitored, values: np.ndarray, cycles: tuple[int, ...] = (24, 168)) -> list[tuple[str, int, int]]:
    """Kind, onset and step of detection, oldest first. The state is read often, so that few come and go unseen."""
    state, found = model.start(Shape(cycles)), {}
    for steps in np.array_split(np.arange(len(values)), len(values) // 250 + 1):
        observed = Observations(steps, steps, values[steps, None], np.zeros((len(steps), 0)))
        state = model.update([state], [observed])[0].state
        found |= {
            (KINDS[e["kind"]], int(e["onset"]), int(e["detected"])): None for e in head_of(state)[1] if e["serial"]
        }
    return list(found)


def outcome_of(name: str, events: list[tuple[str, int, int]]) -> tuple[bool, bool, bool]:
    """Whether the change was reported in time; with its onset right to 10 steps; and as its kind."""
    kind, onset, _ = next((event for event in events if event[2] >= CHANGE_AT), (None, 0, 0))
    return kind is not None, abs(onset - CHANGE_AT) <= 10, kind == CHANGES[name][0]
