"""A pass of the shared filter that keeps what it expected and believed along the way."""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers
from motecast.models.filter import AGE, EMPTY, LOG_WEIGHT, MEAN, NOISE, Prior
from motecast.models.kernels import kernel

LARGEST_SURPRISE = 5.0  # in deviations; the filter is shown no more, so that one outlier cannot throw it


class Track(NamedTuple):
    expected: Floats  # [n]; the innovation's mean before it was seen
    deviations: Floats  # [n]; and its deviation
    chi_means: Floats  # [n, feature]; after it was seen
    chi_variances: Floats  # [n, feature]
    ages: Floats  # [n]; the steps since the likeliest last restart


@kernel
def _expect(particles: Floats, features: Floats) -> tuple[float, float]:
    first = second = 0.0
    for particle in particles:
        if particle[LOG_WEIGHT] > EMPTY:
            mean, variance, column = 0.0, particle[NOISE], MEAN + len(features)
            for a, feature in enumerate(features):
                mean += particle[MEAN + a] * feature
                for b in range(a + 1):
                    variance += (1 if a == b else 2) * particle[column] * feature * features[b]
                    column += 1
            weight = np.exp(particle[LOG_WEIGHT])
            first += weight * mean
            second += weight * (variance + mean * mean)
    return first, np.sqrt(max(second - first * first, 1e-6))


@kernel
def _follow(
    particles: Floats, prior: Prior, features: Floats, innovations: Floats, elapsed: Integers, into: Track
) -> None:
    gain = np.empty(features.shape[1])
    for t, innovation in enumerate(innovations):
        filter.move(particles, prior, elapsed[t])
        into.expected[t], into.deviations[t] = _expect(particles, features[t])
        if not np.isnan(innovation):
            reach = LARGEST_SURPRISE * into.deviations[t]
            shown = min(max(innovation, into.expected[t] - reach), into.expected[t] + reach)
            filter.observe(particles, features[t], shown, gain)
        filter.moments(particles, into.chi_means[t], into.chi_variances[t])
        into.ages[t] = particles[np.argmax(particles[:, LOG_WEIGHT]), AGE]


def track(particles: Floats, prior: Prior, features: Floats, innovations: Floats, elapsed: Integers) -> Track:
    """Filter a sequence in place."""
    count = len(innovations)
    kept = Track(np.empty(count), np.empty(count), np.empty(features.shape), np.empty(features.shape), np.empty(count))
    _follow(particles, prior, features, innovations, elapsed, kept)
    return kept
