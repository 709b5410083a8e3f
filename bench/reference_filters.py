"""Textbook filters for e = χ·z + N(0, 1), written apart from the product's, to check it against."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm


class Model(NamedTuple):
    restart: float
    start_variance: np.ndarray  # [feature]
    walk_variance: np.ndarray  # [feature]


class Mixture(NamedTuple):
    log_weights: np.ndarray  # [component]
    means: np.ndarray  # [component, feature]
    covariances: np.ndarray  # [component, feature, feature]

    @property
    def mean(self) -> np.ndarray:
        return np.exp(self.log_weights) @ self.means


def simulate(model: Model, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Features [step, feature] and innovations [step] from the model itself."""
    features, innovations = rng.standard_normal((steps, len(model.start_variance))), rng.standard_normal(steps)
    chi = rng.normal(0, np.sqrt(model.start_variance))
    for step in range(steps):
        restarts = rng.random() < model.restart
        chi = (
            rng.normal(0, np.sqrt(model.start_variance)) if restarts else rng.normal(chi, np.sqrt(model.walk_variance))
        )
        innovations[step] += chi @ features[step]
    return features, innovations


def fresh(model: Model, count: int = 1) -> Mixture:
    covariances = np.tile(np.diag(model.start_variance), (count, 1, 1))
    return Mixture(np.full(count, -np.log(count)), np.zeros((count, len(model.start_variance))), covariances)


def conditioned(mixture: Mixture, z: np.ndarray, innovation: float) -> tuple[Mixture, float]:
    """The Kalman update of every component, in Joseph's form, and the log-likelihood."""
    log_weights, means, covariances = mixture
    misses, variances = innovation - means @ z, covariances @ z @ z + 1
    gains = covariances @ z / variances[:, None]
    shrink = np.eye(len(z)) - gains[:, :, None] * z
    covariances = shrink @ covariances @ shrink.swapaxes(1, 2) + gains[:, :, None] * gains[:, None, :]
    log_weights = log_weights + norm.logpdf(misses, scale=np.sqrt(variances))
    evidence = float(logsumexp(log_weights))
    return Mixture(log_weights - evidence, means + gains * misses[:, None], covariances), evidence


def branched(mixture: Mixture, model: Model) -> Mixture:
    """One step of the exact filter's prior: every component walks, and a new one holds the restart."""
    walked = mixture._replace(covariances=mixture.covariances + np.diag(model.walk_variance))
    if not model.restart:
        return walked
    old = walked._replace(log_weights=walked.log_weights + np.log1p(-model.restart))
    new = fresh(model)._replace(log_weights=np.log([model.restart]))
    return Mixture(*(np.concatenate(pair) for pair in zip(old, new, strict=True)))


def exact_filter(model: Model, features: np.ndarray, innovations: np.ndarray) -> tuple[Mixture, float]:
    """One Kalman filter for every possible time of the last restart."""
    mixture, log_likelihood = fresh(model), 0.0
    for z, innovation in zip(features, innovations, strict=True):
        mixture = branched(mixture, model)
        if not np.isnan(innovation):
            mixture, evidence = conditioned(mixture, z, innovation)
            log_likelihood += evidence
    return mixture, log_likelihood


def sampling_filter(
    model: Model, features: np.ndarray, innovations: np.ndarray, particles: int, rng: np.random.Generator
) -> float:
    """The log-likelihood by the paper's filter, which samples restarts and resamples at every step."""
    mixture, log_likelihood = fresh(model, particles), 0.0
    for z, innovation in zip(features, innovations, strict=True):
        restarts = rng.random(particles) < model.restart
        means = np.where(restarts[:, None], 0.0, mixture.means)
        walked = mixture.covariances + np.diag(model.walk_variance)
        covariances = np.where(restarts[:, None, None], np.diag(model.start_variance), walked)
        mixture, evidence = conditioned(Mixture(mixture.log_weights, means, covariances), z, innovation)
        log_likelihood += evidence
        marks = (rng.random() + np.arange(particles)) / particles
        chosen = np.exp(mixture.log_weights).cumsum().searchsorted(marks).clip(max=particles - 1)
        mixture = Mixture(np.full(particles, -np.log(particles)), mixture.means[chosen], mixture.covariances[chosen])
    return log_likelihood
