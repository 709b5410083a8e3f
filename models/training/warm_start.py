"""Where gradient descent starts from. Least squares and the filter reach in one pass what would take it
thousands of steps, and it rarely finds a restart by itself."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from motecast.models import filter
from motecast.models.arrays import Floats, Integers
from motecast.models.filter import Prior
from motecast.models.training.posteriors import GatedPosterior
from motecast.models.windowed.memory import fresh_particles
from motecast.models.windowed.network import Evidence, WindowedNetwork
from motecast.models.windowed.prior import filter_prior
from motecast.models.windowed.tape import Inputs
from motecast.models.windowed.tracking import track

_RIDGE = 3.0
_RESTARTS, _WALK_SHARES, _DEVIATIONS = (0.001, 0.004, 0.016), (0.003, 0.02, 0.06), (0.01, 0.05, 0.15, 0.3, 0.6)
_RESTART_LOGIT = -6.0

Stretch = tuple[Evidence, Integers]  # with the steps elapsed before each observation


@torch.no_grad()
def fit_linear(network: WindowedNetwork, inputs: Inputs, outcomes: Tensor) -> None:
    """Set the linear term by ridge regression, and the noise to what it leaves."""
    for target, regressors in enumerate(network.regressors(inputs).unbind(1)):
        is_known = ~outcomes[:, target].isnan()
        # A frame that has seen next to no roughness must not outweigh all the others.
        units = inputs.roughness[is_known, target].double()
        units = units.clamp_min(units.median() / 4)
        x, y = regressors[is_known] / units[:, None], outcomes[is_known, target] / units
        weights = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1], device=x.device), x.T @ y)
        network.linear[target] = weights
        network.to_noise.bias[target] = (y - x @ weights).square().mean().sqrt().clamp(0.01, 10).log()


def likely_prior(stretches: Sequence[Stretch], target: int) -> Prior:
    """The best of a coarse grid by the filter's likelihood, then with each feature's scale tried by itself."""

    def prior_of(restart: float, walk_share: float, deviations: Floats) -> Prior:
        return filter_prior(restart, (walk_share * deviations) ** 2, deviations**2)

    def likelihood(choice: tuple[float, float, Floats]) -> float:
        prior = prior_of(*choice)
        return sum(
            filter.run(fresh_particles(prior), prior, evidence.features[target], evidence.innovations[target], elapsed)
            for evidence, elapsed in stretches
        )

    ones = np.ones(stretches[0][0].features.shape[-1])
    best = max(((_RESTARTS[1], _WALK_SHARES[1], each * ones) for each in _DEVIATIONS), key=likelihood)
    for is_varied in np.eye(len(ones), dtype=bool):
        best = max(((*best[:2], np.where(is_varied, each, best[2])) for each in _DEVIATIONS), key=likelihood)
    return prior_of(*max(((*pair, best[2]) for pair in product(_RESTARTS, _WALK_SHARES)), key=likelihood))


def _smoothed(stretch: Stretch, target: int, prior: Prior) -> tuple[Floats, Floats, Floats]:
    """Gate logits, means and log scales. Given χ[t - 1], χ[t] depends only on the values from t on, which is
    what the filter knows when it is run backwards."""
    evidence, elapsed = stretch
    features, innovations = evidence.features[target, ::-1].copy(), evidence.innovations[target, ::-1].copy()
    backwards = track(fresh_particles(prior), prior, features, innovations, np.roll(elapsed[::-1], 1))
    means, variances = backwards.chi_means[::-1], backwards.chi_variances[::-1] + 1e-12
    walks, steps = elapsed[:, None] * prior.walk_variance, elapsed.cumsum()
    logits, log_scales = np.log(variances.sum(1) / walks.sum(1)), -0.5 * np.log(1 / walks + 1 / variances)
    start = 0
    while start < len(steps):
        logits[start], log_scales[start] = _RESTART_LOGIT, 0.5 * np.log(variances[start])
        start = int(steps.searchsorted(steps[start] + backwards.ages[-1 - start], side="right"))
    return logits, means, log_scales


@torch.no_grad()
def start_posterior(posterior: GatedPosterior, stretches: Sequence[Stretch], priors: Sequence[Prior]) -> None:
    parameters = (posterior.gate_logits, posterior.means, posterior.log_scales)
    for target, prior in enumerate(priors):
        parts = zip(*(_smoothed(stretch, target, prior) for stretch in stretches), strict=True)
        for parameter, pieces in zip(parameters, parts, strict=True):
            parameter[:, target] = torch.from_numpy(np.concatenate(pieces))
