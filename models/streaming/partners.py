"""What the targets of one series learn from each other, and how their errors move together.

Every target gives off two signals a step, its innovation and its deviation from its level. Each target listens
to a few signals of the others, as features of χ, so the filters grow linearly with the number of targets.
"""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Singles
from motecast.models.filter import Prior
from motecast.models.kernels import kernel

SIGNAL_NAMES = ("last_innovation", "last_deviation")
SIGNALS = len(SIGNAL_NAMES)
INNOVATION, DEVIATION = range(SIGNALS)
MOST_HEARD = 6

# Errors may share a slow cause and little else, so their correlation is kept at two speeds.
SPEEDS = 2
QUICK, SLOW = range(SPEEDS)
_SLOW_RATE = 1 / 12
_MEMORY = 400
_REVIEW_STEPS = 16


class Partners(NamedTuple):
    """Views into a state. Signal `SIGNALS * target + kind` is that target's signal of that kind."""

    heard: Integers  # [target, slot]; the signals that each target listens to
    tallies: Floats  # [target, 2]; its innovations so far, and their running mean
    leads: Singles  # [target + 1, signal]; mean products of its innovation and the step before's signals
    products: Singles  # [speed, target, target]


def heard_by_each(targets: int) -> int:
    return min(SIGNALS * (targets - 1), MOST_HEARD)


def first_heard(targets: int) -> Integers:
    others = (np.arange(targets)[:, None] + np.arange(1, targets)) % targets
    return np.hstack([SIGNALS * others + DEVIATION, SIGNALS * others + INNOVATION])[:, :MOST_HEARD]


@kernel
def _review(partners: Partners, target: int, particles: Singles, prior: Prior) -> None:
    """Drop the signal that says least about this target for one that clearly says more."""
    heard = partners.heard[target]
    strengths = np.abs(partners.leads[target]) / np.sqrt(partners.leads[-1] + 1e-3)
    weakest = strengths[heard].argmin()
    bar = strengths[heard[weakest]] + 1.5 / np.sqrt(min(partners.tallies[target, 0], _MEMORY))
    strengths[heard] = strengths[SIGNALS * target : SIGNALS * (target + 1)] = 0.0
    if strengths.max() > bar:
        heard[weakest] = strengths.argmax()
        feature = len(prior.walk_variance) - len(heard) + weakest
        filter.forget(particles, feature, prior.restart_variance[:, feature].max())


@kernel
def learn(
    partners: Partners, particles: Singles, prior: Prior, signals: Floats, innovations: Floats, residuals: Floats
) -> None:
    """Learn from one step: each target's innovation, what χ left of it, and the signals before. NaN is missing."""
    for a, innovation in enumerate(innovations):
        if not np.isnan(innovation):
            partners.tallies[a, 0] += 1
            partners.tallies[a, 1] += _SLOW_RATE * (innovation - partners.tallies[a, 1])
    for a, innovation in enumerate(innovations):
        if np.isnan(innovation):
            continue
        count = partners.tallies[a, 0]
        for b in range(len(innovations)):
            if not np.isnan(innovations[b]):
                rate = 1 / min(count, partners.tallies[b, 0], _MEMORY)
                slow = partners.tallies[a, 1] * partners.tallies[b, 1]
                partners.products[QUICK, a, b] += rate * (residuals[a] * residuals[b] - partners.products[QUICK, a, b])
                partners.products[SLOW, a, b] += rate * (slow - partners.products[SLOW, a, b])
        if len(signals) > MOST_HEARD + SIGNALS:
            rate = 1 / min(count, _MEMORY)
            for i, signal in enumerate(signals):
                partners.leads[a, i] += rate * (innovation * signal - partners.leads[a, i])
                if i // SIGNALS == a:
                    partners.leads[-1, i] += rate * (signal * signal - partners.leads[-1, i])
            if count % _REVIEW_STEPS == 0:
                _review(partners, a, particles[a], prior)


def mixing_of(partners: Partners) -> Floats:
    """For each speed, the matrix [target, stream] that turns independent noise into correlated noise."""
    products, count = partners.products.astype(np.float64), partners.tallies[:, 0].min()
    sizes = np.sqrt(products.diagonal(axis1=1, axis2=2)) + 1e-9
    quick, slow = products / sizes[:, :, None] / sizes[:, None, :]
    # Thin evidence leans on the simpler answer: slow on quick, and quick on independence.
    quick = quick * count / (count + 5)
    correlations = np.array([quick, quick + (slow - quick) * count / (count + 50)])
    correlations[:, np.eye(len(quick), dtype=bool)] = 1.0
    # The symmetric root keeps each target on its own stream as far as it can be, at both speeds alike.
    values, vectors = np.linalg.eigh(correlations)
    roots = vectors * np.sqrt(values.clip(min=0))[:, None] @ vectors.swapaxes(1, 2)
    return np.asarray(roots / np.linalg.norm(roots, axis=2, keepdims=True))
