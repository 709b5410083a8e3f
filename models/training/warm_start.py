"""Where gradient descent starts from. Least squares and the filter reach in one pass what would take it
thousands of steps, and it rarely finds a restart by itself."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Mask
from motecast.models.filter import Prior
from motecast.models.training.posteriors import GatedPosterior
from motecast.models.windowed.memory import fresh_particles
from motecast.models.windowed.network import Evidence, WindowedNetwork
from motecast.models.windowed.prior import filter_prior
from motecast.models.windowed.tape import Inputs
from motecast.models.windowed.tracking import track

_RIDGE = 3.0
_RESTARTS, _WALK_SHARES, _DEVIATIONS = (0.001, 0.004, 0.016), (0.003, 0.02, 0.06), (0.01, 0.05, 0.15, 0.3, 0.5, 0.8)
_FAIR_GAIN, _STRONG_GAIN = 1.0, 6.0  # in log-likelihood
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


class _Guess(NamedTuple):
    restart: float
    walk_share: float  # of a restart's deviation
    deviations: Floats  # [feature]

    @property
    def prior(self) -> Prior:
        return filter_prior(self.restart, (self.walk_share * self.deviations) ** 2, self.deviations**2)


def _refined(guess: _Guess, stretches: Sequence[Stretch], targets: Sequence[int], least_gain: float) -> _Guess:
    """One sweep of a coarse search on the filter's likelihood: all scales, the dynamics, then each scale."""

    def likelihood(each: _Guess) -> float:
        prior = each.prior
        return sum(
            filter.run(fresh_particles(prior), prior, evidence.features[target], evidence.innovations[target], elapsed)
            for (evidence, elapsed), target in product(stretches, targets)
        )

    def best_of(current: _Guess, others: Iterable[_Guess]) -> _Guess:
        scored = [(likelihood(current) + least_gain, current), *((likelihood(each), each) for each in others)]
        return max(scored, key=lambda pair: pair[0])[1]

    def rescaled(current: _Guess, is_varied: Mask) -> _Guess:
        options = (np.where(is_varied, each, current.deviations) for each in _DEVIATIONS)
        return best_of(current, (current._replace(deviations=each) for each in options))

    alone = np.eye(len(guess.deviations), dtype=bool)
    guess = rescaled(rescaled(guess, alone[0]), ~alone[0])
    guess = best_of(guess, (_Guess(*pair, guess.deviations) for pair in product(_RESTARTS, _WALK_SHARES)))
    return reduce(rescaled, alone, guess)


def likely_priors(stretches: Sequence[Stretch]) -> list[Prior]:
    """A series holds few restarts to judge a prior by, so targets share one unless the evidence is strong."""
    targets, _, features = stretches[0][0].features.shape
    guess = _Guess(_RESTARTS[1], _WALK_SHARES[1], np.full(features, _DEVIATIONS[3]))
    shared = _refined(guess, stretches, range(targets), _FAIR_GAIN)
    return [(_refined(shared, stretches, [i], _STRONG_GAIN) if targets > 1 else shared).prior for i in range(targets)]


@torch.no_grad()
def fit_noise(network: WindowedNetwork, stretches: Sequence[Stretch], priors: Sequence[Prior]) -> None:
    """Shrink the noise by the share of the static model's errors that χ explains."""
    for target, prior in enumerate(priors):
        before = after = 1.0
        for evidence, elapsed in stretches:
            innovations = evidence.innovations[target]
            seen = track(fresh_particles(prior), prior, evidence.features[target], innovations, elapsed)
            before += np.nansum(innovations**2)
            after += np.nansum((innovations - seen.expected) ** 2)
        network.to_noise.bias[target] += 0.5 * np.log(min(after / before, 1.0))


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
