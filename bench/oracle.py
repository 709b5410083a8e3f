"""The yardstick for trained models on the drifting processes: the exact filter, told that the regressors are
the last values and that the noise is standard normal, with a prior tuned on other draws."""

import numpy as np

from bench.processes import Draw, draw_process
from bench.reference_filters import Mixture, Model, branched, conditioned, fresh

PATHS = 1000
TUNING_SEEDS = (100, 101)
_NEGLIGIBLE = -18.0  # log weight; dropping such components keeps the cost from growing with the square of time


def _step(mixture: Mixture, model: Model, regressors: np.ndarray, value: float) -> tuple[Mixture, float]:
    mixture, evidence = conditioned(branched(mixture, model), regressors, value)
    return Mixture(*(part[mixture.log_weights > _NEGLIGIBLE] for part in mixture)), evidence


def _log_likelihood(model: Model, draw: Draw) -> float:
    """Of the first target, since all are alike."""
    mixture, total = fresh(model), 0.0
    for before, value in zip(draw.values, draw.values[1:, 0], strict=False):
        mixture, evidence = _step(mixture, model, before, value)
        total += evidence
    return total


def model_of(restart: float, start_deviation: float, walk_deviation: float, targets: int) -> Model:
    return Model(restart, np.full(targets, start_deviation**2), np.full(targets, walk_deviation**2))


def tuned_prior(name: str) -> tuple[float, float, float]:
    """The restart rate and walk with the best likelihood. A restart has the coefficients' true spread."""
    draws = [draw_process(name, seed) for seed in TUNING_SEEDS]
    spread = float(np.sqrt(np.mean([draw.coefficients**2 for draw in draws])))
    grid = [(rate, spread, 0.0) for rate in (0.002, 0.004, 0.01)]
    grid += [(0.0, spread, walk) for walk in (0.007, 0.012, 0.02)]
    targets = draws[0].values.shape[1]
    return max(grid, key=lambda prior: sum(_log_likelihood(model_of(*prior, targets), draw) for draw in draws))


def _coefficients(mixture: Mixture, rng: np.random.Generator) -> np.ndarray:
    weights = np.exp(mixture.log_weights)
    chosen = rng.choice(len(weights), PATHS, p=weights / weights.sum())
    normals = rng.standard_normal((PATHS, mixture.means.shape[1], 1))
    return mixture.means[chosen] + (np.linalg.cholesky(mixture.covariances)[chosen] @ normals)[..., 0]


def exact_paths(model: Model, draw: Draw, starts: np.ndarray, horizon: int) -> np.ndarray:
    """Paths [start, target, step, path]."""
    rng, values, seen = np.random.default_rng(0), draw.values, 1
    mixtures = [fresh(model)] * values.shape[1]
    paths = np.empty((len(starts), len(mixtures), horizon, PATHS))
    for window, start in enumerate(starts):
        for t in range(seen, start):
            mixtures = [_step(each, model, values[t - 1], y)[0] for each, y in zip(mixtures, values[t], strict=True)]
        matrices, seen = np.stack([_coefficients(each, rng) for each in mixtures], 1), start
        current = np.tile(values[start - 1], (PATHS, 1))
        for step in range(horizon):
            normals, restarts = rng.standard_normal(matrices.shape), rng.random((*current.shape, 1)) < model.restart
            walked = matrices + np.sqrt(model.walk_variance) * normals
            matrices = np.where(restarts, np.sqrt(model.start_variance) * normals, walked)
            current = np.einsum("pij,pj->pi", matrices, current) + rng.standard_normal(current.shape)
            paths[window, :, step] = current.T
    return paths
