"""How far the filter's log-likelihood is from the exact filter's, beside the paper's 100-particle filter."""

import numpy as np

from bench import reference_filters as reference
from bench.report import print_table
from motecast.models import filter
from motecast.models.streaming.chi import PARTICLES


def product_filter(
    model: reference.Model, features: np.ndarray, innovations: np.ndarray, particles: int
) -> tuple[np.ndarray, float]:
    """The product's filter with the reference's prior: its particles and its log-likelihood."""
    prior = filter.Prior(model.restart, model.walk_variance, model.start_variance[None], np.array([np.inf]))
    state = np.empty((particles, filter.particle_width(features.shape[1])))
    filter.start(state, prior)
    return state, filter.run(state, prior, features, innovations, np.ones(len(innovations), np.int64))


def mean_errors(restart: float, steps: int, draws: int) -> tuple[float, float]:
    """The mean absolute error in log-likelihood of the filter as it is served, and of the paper's."""
    model, errors = reference.Model(restart, np.full(4, 0.25), np.full(4, 1e-4)), []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        data = reference.simulate(model, steps, rng)
        estimates = product_filter(model, *data, PARTICLES)[1], reference.sampling_filter(model, *data, 100, rng)
        errors.append(np.abs(np.subtract(estimates, reference.exact_filter(model, *data)[1])))
    ours, papers = np.mean(errors, axis=0)
    return float(ours), float(papers)


def main() -> None:
    rows = ([str(restart), *mean_errors(restart, 1000, 20)] for restart in (0.002, 0.01, 0.05))
    print_table(["Restart probability", f"Motecast, {PARTICLES} particles", "The paper's, 100 particles"], rows)
