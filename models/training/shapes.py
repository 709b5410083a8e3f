"""Random building blocks of synthetic series: noise, slow wandering and the shapes of cycles."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from motecast.models.arrays import Floats


def standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-12))


def decayed(impulses: Floats, keep: float) -> Floats:
    """Each impulse lingers, shrinking by `keep` a step."""
    return np.asarray(lfilter([1.0], [1.0, -keep], impulses), np.float64)


class Dice:
    """A random generator with the draws that series of one length are made from."""

    def __init__(self, rng: np.random.Generator, length: int) -> None:
        self.rng = rng
        self.length = length
        self.time = np.arange(length, dtype=np.float64)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def size(self, low: float, high: float) -> float:
        """A magnitude, uniform in its logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def sign(self, positive: float = 0.5) -> float:
        return 1.0 if self.chance(positive) else -1.0

    def odd_period(self) -> float:
        """Of a cycle that no calendar implies."""
        period = self.size(3, 200)
        return round(period) if self.chance(0.6) else period

    def normal(self) -> Floats:
        return self.rng.standard_normal(self.length)

    def shocks(self) -> Floats:
        """White noise of unit variance, often with heavy tails."""
        if self.chance(0.35):
            return self.normal()
        freedom = self.size(2.8, 12)
        return np.asarray(self.rng.standard_t(freedom, self.length) * np.sqrt(1 - 2 / freedom))

    def events(self, interval: float) -> Floats:
        """Ones at random steps, on average `interval` apart."""
        return (self.rng.random(self.length) * interval < 1).astype(np.float64)

    def wander(self, memory: float, shocks: Floats | None = None) -> Floats:
        """A stationary AR(1) of unit variance that forgets in `memory` steps."""
        keep = np.exp(-1 / memory)
        impulses = (self.normal() if shocks is None else shocks) * np.sqrt(1 - keep * keep)
        impulses[0] = self.rng.standard_normal()
        return decayed(impulses, keep)

    def swell(self, span: float) -> Floats:
        """A smooth curve through independent normal values `span` steps apart."""
        at = self.time / span + self.rng.random()
        knots = self.rng.standard_normal(int(at[-1]) + 2)
        index = at.astype(np.int64)
        part = at - index
        return np.asarray(knots[index] + part * part * (3 - 2 * part) * (knots[index + 1] - knots[index]))

    def regimes(self, duration: float, values: Floats) -> Floats:
        """Hold one of `values` for about `duration` steps at a time."""
        return values[np.cumsum(self.events(duration)).astype(np.int64) % len(values)]

    def shape(self, period: float) -> Floats:
        """One lap of a cycle at up to 400 points, with mean 0 and variance 1."""
        points = int(min(max(round(period), 2), 400))
        phase, kind = np.arange(points) / points, self.rng.random()
        if kind < (0.45 if points <= 12 else 0.04):
            lap: Floats = self.rng.standard_t(5, points)
        elif kind < 0.5:
            harmonic = np.arange(1, min(points // 2, 16) + 1)[:, None]
            height = self.rng.standard_normal(harmonic.shape) * harmonic ** -self.uniform(0.8, 3)
            lap = (height * np.cos(2 * np.pi * (harmonic * phase + self.rng.random(harmonic.shape)))).sum(0)
        elif kind < 0.82:
            peaks = self.rng.random((int(self.rng.integers(1, 4)), 3, 1))
            sharpness, height = 50 ** peaks[:, 0], 0.3 + peaks[:, 1]
            lap = (height * np.exp(sharpness * (np.cos(2 * np.pi * (phase - peaks[:, 2])) - 1))).sum(0)
            lap = lap * self.sign(0.7)
        elif kind < 0.94:
            hours = ((phase + self.rng.random()) % 1 < self.uniform(0.1, 0.75)).astype(np.float64)
            lap = gaussian_filter1d(hours, self.size(0.2, 0.3 + points / 25), mode="wrap")
        elif kind < 0.97:
            lap = (phase + self.rng.random()) % 1 * self.sign()
        else:
            lap = np.roll(np.arange(points) < self.size(1, 1 + points / 20), self.rng.integers(points)).astype(float)
        return standardised(lap)

    def repeated(self, period: float, time: Floats) -> Floats:
        """A random shape, read lap after lap at the given times."""
        lap = self.shape(period)
        at = time * (len(lap) / period) % len(lap)
        return np.asarray(np.interp(at, np.arange(len(lap) + 1), np.append(lap, lap[0])))

    def living_cycle(self, period: float) -> Floats:
        """A cycle that may change its shape, height and timing from lap to lap."""
        time: Floats = self.time
        if self.chance(0.15):
            return self.repeated(period, time)
        if period > 12 and self.chance(0.3):
            time = np.asarray(time + self.swell(period) * period * self.size(0.002, 0.07), np.float64)
        cycle = self.repeated(period, time)
        for _ in range(self.rng.integers(0, 4)):
            share = self.size(0.03, 0.5) * self.swell(period * self.size(1, 30))
            cycle += share * self.repeated(period, time)
        return np.asarray(cycle * np.exp(self.size(0.02, 0.4) * self.swell(period * self.size(0.7, 30))))
