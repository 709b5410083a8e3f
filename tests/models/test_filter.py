import numpy as np
import pytest
from scipy.stats import multivariate_normal

from bench import reference_filters as reference
from bench.runs.filter import mean_errors, product_filter
from motecast.models import filter, noise
from motecast.models.streaming.chi import PARTICLES

NAMES = ("a", "b", "c")
START_VARIANCE = np.array([1.0, 0.5, 0.25])


def simulated(restart, walk, steps=200, seed=0):
    model = reference.Model(restart, START_VARIANCE, np.full(3, walk))
    return model, *reference.simulate(model, steps, np.random.default_rng(seed))


def test_without_restarts_it_is_a_kalman_filter():
    model, features, innovations = simulated(0.0, 1e-3)
    particles, log_likelihood = product_filter(model, features, innovations, 4)
    # The Kalman filter's answer in closed form: χ and the data are jointly normal.
    steps = np.arange(1, 201)
    between = START_VARIANCE + 1e-3 * np.minimum.outer(steps, steps)[..., None]
    covariance = np.einsum("sf,stf,tf->st", features, between, features) + np.eye(200)
    expected = (between[-1] * features).T @ np.linalg.solve(covariance, innovations)
    assert filter.posterior_of(particles, NAMES).mean == pytest.approx(expected, abs=1e-9)
    assert log_likelihood == pytest.approx(multivariate_normal(cov=covariance).logpdf(innovations), abs=1e-7)


def test_without_a_walk_either_it_is_bayesian_ridge():
    model, features, innovations = simulated(0.0, 0.0)
    posterior = filter.posterior_of(product_filter(model, features, innovations, 4)[0], NAMES)
    covariance = np.linalg.inv(features.T @ features + np.diag(1 / START_VARIANCE))
    assert posterior.mean == pytest.approx(covariance @ features.T @ innovations, abs=1e-9)
    assert posterior.deviation == pytest.approx(np.sqrt(covariance.diagonal()), abs=1e-9)


@pytest.mark.parametrize("missing", [slice(0), slice(50, 70)])
def test_with_room_for_every_restart_it_is_the_exact_filter(missing):
    model, features, innovations = simulated(0.02, 1e-3)
    innovations[missing] = np.nan
    particles, log_likelihood = product_filter(model, features, innovations, 256)
    exact, exact_log_likelihood = reference.exact_filter(model, features, innovations)
    assert filter.posterior_of(particles, NAMES).mean == pytest.approx(exact.mean, abs=1e-9)
    assert log_likelihood == pytest.approx(exact_log_likelihood, abs=1e-7)


@pytest.mark.parametrize("restart", [0.002, 0.01, 0.05])
def test_as_served_it_is_closer_to_exact_than_the_papers_filter(restart):
    ours, papers = mean_errors(restart, steps=400, draws=8)
    assert ours < papers


def test_a_change_raises_the_change_probability():
    rng, model = np.random.default_rng(0), reference.Model(0.002, START_VARIANCE, np.zeros(3))
    features, noises = rng.standard_normal((320, 3)), rng.standard_normal(320)
    flipped = np.where(np.arange(320) < 300, 1.0, -1.0)

    def probability(coefficient):
        particles, _ = product_filter(model, features, coefficient * features[:, 0] + noises, PARTICLES)
        return filter.posterior_of(particles, NAMES).change_probability

    assert probability(1.0) < 0.1 < 0.9 < probability(flipped)


def test_an_absurd_innovation_leaves_the_weights_usable():
    model, features, innovations = simulated(0.01, 1e-4)
    innovations[100] = 1e12
    particles, _ = product_filter(model, features, innovations, PARTICLES)
    assert np.exp(particles[:, filter.LOG_WEIGHT]).sum() == pytest.approx(1)


def test_draws_have_the_posteriors_moments():
    model, features, innovations = simulated(0.05, 1e-3)
    particles, _ = product_filter(model, features, innovations, PARTICLES)
    draws = np.full((4, noise.PATHS), np.nan)
    filter.draw(particles, noise.dealing_order(), noise.parameter_normals(3), draws)
    posterior = filter.posterior_of(particles, NAMES)
    standard_error = posterior.deviation / noise.PATHS**0.5
    assert (np.abs(draws[:3].mean(1) - posterior.mean) < 3 * standard_error).all()
    assert (np.abs(draws[:3].std(1) - posterior.deviation) < 4 * standard_error).all()
