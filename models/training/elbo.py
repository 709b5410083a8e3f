"""The evidence lower bound, and the blocks of observations that it is computed on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models.arrays import Integers
from motecast.models.training.posteriors import GatedPosterior
from motecast.models.windowed.network import Reading
from motecast.models.windowed.prior import LearntPrior, normal_log_density

BLOCK = 2048  # observations
# The posterior has parameters at every step, so of a larger corpus it covers only the newest values.
_MOST_VALUES = 1 << 16
_SHORTEST_STRETCH = 256


def blocks_of(series: Sequence[Integers], targets: int) -> list[list[Integers]]:
    """Stretches of series, packed into blocks. χ starts afresh at each stretch."""
    budget = max(_MOST_VALUES // targets, BLOCK)
    length = max(budget // len(series), _SHORTEST_STRETCH)
    newest = [observed[-length:] for observed in series]
    blocks: list[list[Integers]] = [[]]
    for observed in newest[:: -(-sum(map(len, newest)) // budget)]:
        for stretch in np.array_split(observed, -(-len(observed) // BLOCK)):
            if sum(map(len, blocks[-1])) + len(stretch) > BLOCK:
                blocks.append([])
            blocks[-1].append(stretch)
    return blocks


class Timing(NamedTuple):
    elapsed: Tensor  # [n]
    is_first: Tensor  # [n]; 1 where a stretch starts


def log_likelihood(reading: Reading, outcomes: Tensor, chi: Tensor | None = None) -> Tensor:
    """log p(y | χ) [..., n, target], which is 0 where the outcome is missing."""
    misses = outcomes.nan_to_num() - reading.mean
    if chi is not None:
        misses = misses - reading.deviation * (chi * reading.features).sum(-1)
    return normal_log_density(misses, reading.deviation**2) * ~outcomes.isnan()


def elbo(
    reading: Reading, outcomes: Tensor, timing: Timing, prior: LearntPrior, posterior: GatedPosterior, noise: Tensor
) -> Tensor:
    """log p(y | χ) + log p(χ) - log q(χ), for each sample of `noise`."""
    chi, log_posterior = posterior.forward(noise, timing.is_first)
    return log_likelihood(reading, outcomes, chi).sum((1, 2)) + prior.log_density(chi, *timing) - log_posterior


def noise_for(posterior: GatedPosterior, pairs: int, rng: np.random.Generator) -> Tensor:
    """Pairs of opposite draws, which cancel most of the noise in the gradient."""
    half = torch.from_numpy(rng.standard_normal((pairs, *posterior.means.shape), np.float32))
    return torch.cat([half, -half]).to(posterior.means.device)
