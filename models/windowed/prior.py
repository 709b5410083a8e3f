"""The restart-or-walk prior over χ, as parameters that can be learnt."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from motecast.models.arrays import Floats
from motecast.models.filter import Prior

# The filter may rescale the network's noise, which counts for this many observations against it.
NOISE_EVIDENCE = 20.0


def filter_prior(restart: float, walk_variance: Floats, restart_variance: Floats) -> Prior:
    return Prior(float(restart), walk_variance, restart_variance[None], np.array([NOISE_EVIDENCE]))


def static_priors(targets: int, features: int) -> list[Prior]:
    """Those that hold χ at 0 and take the network's noise as it is."""
    return [Prior(0.0, np.zeros(features), np.zeros((1, features)), np.array([np.inf]))] * targets


def normal_log_density(values: Tensor, variance: Tensor) -> Tensor:
    return -0.5 * (values**2 / variance + (2 * math.pi * variance).log())


class LearntPrior(nn.Module):
    def __init__(self, targets: int, features: int) -> None:
        super().__init__()
        self.restart_logit = nn.Parameter(torch.zeros(targets))
        self.log_walk_variance = nn.Parameter(torch.zeros(targets, features))
        self.log_restart_variance = nn.Parameter(torch.zeros(targets, features))

    @torch.no_grad()
    def adopt(self, priors: list[Prior]) -> None:
        self.restart_logit.copy_(torch.tensor([prior.restart for prior in priors]).logit())
        self.log_walk_variance.copy_(torch.from_numpy(np.log([prior.walk_variance for prior in priors])))
        self.log_restart_variance.copy_(torch.from_numpy(np.log([prior.restart_variance[0] for prior in priors])))

    def for_filter(self) -> list[Prior]:
        parts = (self.restart_logit.sigmoid(), self.log_walk_variance.exp(), self.log_restart_variance.exp())
        return list(map(filter_prior, *(part.detach().double().cpu().numpy() for part in parts)))

    def log_density(self, chi: Tensor, elapsed: Tensor, is_first: Tensor) -> Tensor:
        """log p(χ) [sample] of χ [sample, n, target, feature]. `is_first` [n] is 1 where a series starts.

        As in the filter, a series' first χ has been drawn afresh and has then moved once.
        """
        elapsed, is_first = elapsed[:, None, None], is_first[:, None, None]
        restart_variance = self.log_restart_variance.exp()
        walk_variance = elapsed * self.log_walk_variance.exp() + is_first * restart_variance
        log_survival = elapsed[..., 0] * nn.functional.logsigmoid(-self.restart_logit)
        walked = normal_log_density(chi - chi.roll(1, 1) * (1 - is_first), walk_variance).sum(-1)
        restarted = normal_log_density(chi, restart_variance).sum(-1)
        return torch.logaddexp(log_survival + walked, (-log_survival.expm1()).log() + restarted).sum((1, 2))
