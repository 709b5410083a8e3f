"""The Rao-Blackwellised particle filter over χ (Liu and Lehrmann, "DynaConF", 2022).

An encoder supplies features z and a standardised innovation e. The filter tracks χ in

    e = χ·z + N(0, noise),

where χ takes a small random walk and now and then restarts from its prior. Given the time of the last
restart this is a Kalman filter, so each particle is one Kalman filter, for one such time. The paper samples
restarts; here they are proposed with their exact weights, and the least missed particles make room. That needs
no random numbers, and with room for every proposal it is the exact filter.

Particles are the rows of one array: the columns below, then the mean, then the covariance's lower triangle.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motecast.models.arrays import Floats, Integers
from motecast.models.kernels import kernel

LOG_WEIGHT, AGE, KIND, RESTARTED, NOISE, NOISE_EVIDENCE, MEAN = range(7)
EMPTY = -1e30
RECENT_STEPS = 32  # a change is a restart this recent

Particles = NDArray[np.floating]


class Prior(NamedTuple):
    restart: float  # the probability per step
    walk_variance: Floats  # [feature]
    restart_variance: Floats  # [kind, feature]; a restart draws from one of several priors, equally likely
    noise_evidence: Floats  # [kind]; in observations, that the noise has variance 1. Infinity fixes it.


class Posterior(NamedTuple):
    names: tuple[str, ...]
    mean: Floats  # [feature]
    deviation: Floats  # [feature]
    noise_deviation: float
    change_probability: float


def particle_width(features: int) -> int:
    return MEAN + features + features * (features + 1) // 2


@kernel
def features_in(width: int) -> int:
    """The inverse of `particle_width`."""
    return int(np.sqrt(2 * (width - MEAN) + 2.25) - 1.49)


@kernel
def _row_at(size: int, a: int) -> int:
    """The column at which row `a` of the covariance starts."""
    return MEAN + size + a * (a + 1) // 2


@kernel
def _restart(particle: Particles, prior: Prior, kind: int, log_weight: float, restarted: float) -> None:
    size = len(prior.walk_variance)
    particle[:] = 0.0
    particle[LOG_WEIGHT], particle[KIND], particle[RESTARTED] = log_weight, kind, restarted
    particle[NOISE], particle[NOISE_EVIDENCE] = 1.0, prior.noise_evidence[kind]
    for a in range(size):
        particle[_row_at(size, a) + a] = prior.restart_variance[kind, a]


@kernel
def start(particles: Particles, prior: Prior) -> None:
    kinds = len(prior.noise_evidence)
    particles[:] = 0.0
    particles[:, LOG_WEIGHT] = EMPTY
    for kind in range(kinds):
        _restart(particles[kind], prior, kind, -np.log(kinds), 0.0)


@kernel
def _vacate(particles: Particles) -> int:
    """Free the particle that will be missed least: a light one, with a neighbour in age to take its weight.

    Nearness is relative to age, so young particles, which have had no time to earn weight, are spared.
    """
    least, leaver, nearest = np.inf, -1, 0.0
    for i in range(len(particles)):
        if particles[i, LOG_WEIGHT] <= EMPTY:
            return i
        age = apart = particles[i, AGE]
        for j in range(len(particles)):
            is_peer = (j != i) & (particles[j, KIND] == particles[i, KIND])
            apart = min(apart, abs(particles[j, AGE] - age) if is_peer else age)
        cost = particles[i, LOG_WEIGHT] + 2 * np.log((apart + 0.5) / (age + 1))
        if age and cost < least:
            least, leaver, nearest = cost, i, apart
    for j in range(len(particles) - 1, -1, -1):
        is_peer = j != leaver and particles[j, KIND] == particles[leaver, KIND]
        if is_peer and abs(particles[j, AGE] - particles[leaver, AGE]) <= nearest:
            particles[j, LOG_WEIGHT] = np.logaddexp(particles[j, LOG_WEIGHT], particles[leaver, LOG_WEIGHT])
            break
    return leaver


@kernel
def move(particles: Particles, prior: Prior, elapsed: int) -> None:
    """Let `elapsed` steps pass: χ walks, and may have restarted."""
    size, kinds = len(prior.walk_variance), len(prior.noise_evidence)
    log_survival = max(elapsed * np.log1p(-prior.restart), -50.0)
    for particle in particles:
        if particle[LOG_WEIGHT] > EMPTY:
            particle[LOG_WEIGHT] += log_survival
            particle[AGE] += elapsed
            for a in range(size):
                particle[_row_at(size, a) + a] += elapsed * prior.walk_variance[a]
    for kind in range(kinds if prior.restart else 0):
        _restart(particles[_vacate(particles)], prior, kind, np.log(-np.expm1(log_survival) / kinds), 1.0)


@kernel
def predict(particle: Particles, features: Floats, gain: Floats) -> tuple[float, float]:
    """One particle's mean and variance of the innovation. Leaves covariance @ features in `gain`."""
    size, mean, variance = len(features), 0.0, 0.0
    for a in range(size):
        mean += particle[MEAN + a] * features[a]
        row = _row_at(size, a)
        gain[a] = particle[row + a] * features[a]
        for b in range(a):
            gain[a] += particle[row + b] * features[b]
            gain[b] += particle[row + b] * features[a]
    for a in range(size):
        variance += gain[a] * features[a]
    return mean, max(variance, 0.0) + particle[NOISE]  # rounding must not make the covariance count against it


@kernel
def _correct(particle: Particles, gain: Floats, miss: float, precision: float) -> None:
    for a in range(len(gain)):
        row, share = _row_at(len(gain), a), gain[a] * precision
        particle[MEAN + a] += share * miss
        for b in range(a + 1):
            particle[row + b] -= share * gain[b]


@kernel
def _condition(particle: Particles, features: Floats, innovation: float, gain: Floats) -> float:
    """One Kalman update. Returns the log-density that the particle gave the innovation."""
    mean, variance = predict(particle, features, gain)
    miss = innovation - mean
    _correct(particle, gain, miss, 1 / variance)
    surprise = miss * miss / variance
    particle[NOISE_EVIDENCE] += 1
    particle[NOISE] = max(particle[NOISE] * (1 + (surprise - 1) / particle[NOISE_EVIDENCE]), 0.01)
    return float(-0.5 * (surprise + np.log(2 * np.pi * variance)))


@kernel
def observe(particles: Particles, features: Floats, innovation: float, gain: Floats) -> float:
    """Condition on one innovation, using `gain` [feature] as scratch. Returns its log-likelihood."""
    heaviest = total = 0.0
    for particle in particles:
        if particle[LOG_WEIGHT] > EMPTY:
            particle[LOG_WEIGHT] += max(_condition(particle, features, innovation, gain), -1e6)
            if total == 0 or particle[LOG_WEIGHT] > heaviest:
                total = 1 + (total * np.exp(heaviest - particle[LOG_WEIGHT]) if total else 0.0)
                heaviest = particle[LOG_WEIGHT]
            else:
                total += np.exp(particle[LOG_WEIGHT] - heaviest)
    log_total = np.log(total)
    for particle in particles:
        if particle[LOG_WEIGHT] > EMPTY:
            particle[LOG_WEIGHT] = (particle[LOG_WEIGHT] - heaviest) - log_total
    return float(heaviest + log_total)


@kernel
def run(particles: Particles, prior: Prior, features: Floats, innovations: Floats, elapsed: Integers) -> float:
    """Filter a sequence in place. A NaN innovation only lets time pass. Returns the log-likelihood."""
    gain, log_likelihood = np.empty(features.shape[1]), 0.0
    for t, innovation in enumerate(innovations):
        move(particles, prior, elapsed[t])
        if not np.isnan(innovation):
            log_likelihood += observe(particles, features[t], innovation, gain)
    return log_likelihood


@kernel
def expected_innovation(particles: Particles, features: Floats) -> tuple[float, float]:
    """Its mean, and the deviation of its noise."""
    total = noise = 0.0
    for particle in particles:
        weight = np.exp(np.float64(particle[LOG_WEIGHT]))
        for a, feature in enumerate(features):
            total += weight * particle[MEAN + a] * feature
        noise += weight * particle[NOISE]
    return total, np.sqrt(noise)


@kernel
def variance_of(particle: Particles, feature: int) -> float:
    return float(particle[_row_at(features_in(len(particle)), feature) + feature])


@kernel
def pull_to_zero(particle: Particles, feature: int, share: float, gain: Floats) -> None:
    """Condition on one coefficient being 0, with the certainty that takes `share` of it away."""
    for a in range(len(gain)):
        gain[a] = particle[_row_at(len(gain), max(a, feature)) + min(a, feature)]
    if gain[feature] > 1e-12:
        _correct(particle, gain, -particle[MEAN + feature], share / gain[feature])
    if share == 1:
        particle[MEAN + feature] = 0.0


@kernel
def rescale(particles: Particles, feature: int, factor: float) -> None:
    """Multiply one coefficient by `factor`, as when its feature changes units."""
    size = features_in(particles.shape[1])
    for particle in particles:
        particle[MEAN + feature] *= factor
        for a in range(size):
            particle[_row_at(size, max(a, feature)) + min(a, feature)] *= factor * factor if a == feature else factor


@kernel
def forget(particles: Particles, feature: int, variance: float) -> None:
    """Start one coefficient afresh, as when its feature is replaced."""
    rescale(particles, feature, 0.0)
    particles[:, _row_at(features_in(particles.shape[1]), feature) + feature] = variance


@kernel
def _cholesky(particle: Particles, root: Floats) -> None:
    """A square root of the covariance that tolerates directions with no variance left."""
    size = len(root)
    for a in range(size):
        for b in range(a + 1):
            rest = np.float64(particle[_row_at(size, a) + b])
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            if a == b:
                root[a, a] = np.sqrt(max(rest, 0.0))
            else:
                root[a, b] = rest / root[b, b] if root[b, b] > 1e-9 else 0.0


@kernel
def draw(particles: Particles, places: Integers, normals: Floats, draws: Particles) -> None:
    """Draw χ for each path into `draws` [feature + 1, path]; the last row is the noise's deviation.

    Particles get paths in proportion to their weights, dealt in the order `places` [path]. `normals` is
    [feature, path].
    """
    size, paths = normals.shape
    root, reached, dealt = np.zeros((size, size)), 0.0, 0
    weights = np.exp(particles[:, LOG_WEIGHT].astype(np.float64) - particles[:, LOG_WEIGHT].max())
    weights /= weights.sum()
    # An order that does not depend on which row a particle happens to occupy.
    for i in np.argsort(particles[:, AGE] + 0.5 / (1 + particles[:, NOISE_EVIDENCE].astype(np.float64))):
        particle = particles[i]
        reached += weights[i]
        share = min(int(reached * paths + 0.5), paths) - dealt
        if share:
            _cholesky(particle, root)
        for path in places[dealt : dealt + share]:
            for a in range(size):
                value = np.float64(particle[MEAN + a])
                for b in range(a + 1):
                    value += root[a, b] * normals[b, path]
                draws[a, path] = value
            draws[size, path] = np.sqrt(particle[NOISE])
        dealt += share


@kernel
def change_probability_of(particles: Particles) -> float:
    total = 0.0
    for i in range(len(particles)):
        if particles[i, RESTARTED] and particles[i, AGE] < RECENT_STEPS:
            total += np.exp(np.float64(particles[i, LOG_WEIGHT]))
    return min(total, 1.0)


@kernel
def moments(particles: Particles, mean: Floats, variance: Floats) -> float:
    """Fill the posterior mean and variance of χ. Returns the noise variance."""
    size, noise = len(mean), 0.0
    mean[:] = variance[:] = 0.0
    for particle in particles:
        weight = np.exp(np.float64(particle[LOG_WEIGHT]))
        noise += weight * particle[NOISE]
        for a in range(size):
            centre = np.float64(particle[MEAN + a])
            mean[a] += weight * centre
            variance[a] += weight * (particle[_row_at(size, a) + a] + centre * centre)
    for a in range(size):
        variance[a] = max(variance[a] - mean[a] * mean[a], 0.0)
    return noise


def posterior_of(particles: Particles, names: tuple[str, ...]) -> Posterior:
    mean, variance = np.empty(len(names)), np.empty(len(names))
    noise = moments(particles, mean, variance)
    return Posterior(names, mean, np.sqrt(variance), noise**0.5, change_probability_of(particles))
