"""The two stages of training: the static model, then the ELBO. Each is a start and a repeated round."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam

from motecast.models.arrays import Integers
from motecast.models.training import warm_start
from motecast.models.training.corpus import Corpus
from motecast.models.training.elbo import Timing, blocks_of, elbo, log_likelihood, noise_for
from motecast.models.training.posteriors import POSTERIORS, GatedPosterior
from motecast.models.training.relevance import Relevant
from motecast.models.windowed.encoders import Pretrained
from motecast.models.windowed.forecaster import Weights
from motecast.models.windowed.tape import singles

BATCH = 128
TURN = 10  # steps of one optimiser before the other has its turn
_FINE_TUNING_SHARE = 0.1  # of the learning rate, for pretrained weights
_MOST_REGRESSED = 16_384  # observations


class _Stage:
    def __init__(self, corpus: Corpus, weights: Weights, network_rate: float) -> None:
        self.tape, self.weights, self.network = corpus.tape, weights, weights.network
        self.window, self.device = corpus.design.window, weights.network.linear.device
        self.outcomes = singles(corpus.tape.outcomes, self.device)
        encoder = self.network.encoder
        inherited = set(encoder.backbone.parameters()) if isinstance(encoder, Pretrained) else set()
        groups = [
            {"params": [each for each in self.network.parameters() if (each in inherited) == is_inherited], "lr": rate}
            for is_inherited, rate in ((False, network_rate), (True, _FINE_TUNING_SHARE * network_rate))
        ]
        self.network_optimiser = Adam(groups, fused=True)

    def fit_network(self, observed: Integers, chi: Tensor | None, steps: int, rng: np.random.Generator) -> None:
        """Raise the likelihood of random batches, given samples of χ [sample, observation, target, feature]."""
        for batch in rng.integers(len(observed), size=(steps, BATCH)):
            reading = self.network.forward(self.tape.inputs(observed[batch], self.window, self.device))
            fit = log_likelihood(reading, self.outcomes[observed[batch]], None if chi is None else chi[:, batch])
            _ascend(self.network_optimiser, fit.mean(), largest_gradient=1.0)


def _ascend(optimiser: Adam, objective: Tensor, largest_gradient: float | None = None) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(-objective)
    if largest_gradient:
        parameters = [each for group in optimiser.param_groups for each in group["params"]]
        nn.utils.clip_grad_norm_(parameters, largest_gradient, foreach=True)
    optimiser.step()


class StaticStage(_Stage):
    """Maximum likelihood with χ = 0."""

    def __init__(self, corpus: Corpus, weights: Weights, relevant: Relevant | None = None) -> None:
        super().__init__(corpus, weights, network_rate=3e-3)
        self.observed = relevant.observed if relevant else np.concatenate(corpus.fitted)

    def start(self, rng: np.random.Generator) -> None:
        is_known = ~np.isnan(self.tape.outcomes[self.observed])
        each = _MOST_REGRESSED // is_known.shape[1]
        places = np.unique(np.concatenate([rng.permutation(np.flatnonzero(known))[:each] for known in is_known.T]))
        picked = self.observed[places]
        warm_start.fit_linear(self.network, self.tape.inputs(picked, self.window, self.device), self.outcomes[picked])

    def run_round(self, rng: np.random.Generator) -> None:
        self.fit_network(self.observed, None, min(max(len(self.observed) // BATCH, 30), 200), rng)


class DynamicStage(_Stage):
    """The ELBO, by turns: the prior and posterior on a whole block, then the network given samples of χ."""

    def __init__(self, corpus: Corpus, weights: Weights, posterior: str) -> None:
        super().__init__(corpus, weights, network_rate=1e-3)
        targets, features = weights.prior.log_walk_variance.shape
        self.blocks = blocks_of(corpus.fitted, targets)
        self.observed = [np.concatenate(block) for block in self.blocks]
        self.timings = [
            Timing(
                singles(self.tape.elapsed[observed].astype(np.float64), self.device),
                singles(np.isin(observed, [stretch[0] for stretch in block]).astype(np.float64), self.device),
            )
            for block, observed in zip(self.blocks, self.observed, strict=True)
        ]
        self.posteriors: list[GatedPosterior] = [
            POSTERIORS[posterior](len(observed), targets, features).to(self.device) for observed in self.observed
        ]
        self.all_posteriors = nn.ModuleList(self.posteriors)
        self.chi_optimiser = Adam([*weights.prior.parameters(), *self.all_posteriors.parameters()], 1e-2, fused=True)

    def _stretches(self, *blocks: int) -> list[warm_start.Stretch]:
        chosen = (stretch for block in blocks for stretch in self.blocks[block])
        return [(self.network.evidence(self.tape, stretch), self.tape.elapsed[stretch]) for stretch in chosen]

    def start(self, rng: np.random.Generator) -> None:
        sample = rng.permutation(len(self.blocks))[:2].tolist()
        stretches = self._stretches(*sample)
        warm_start.fit_noise(self.network, stretches, warm_start.likely_priors(stretches))
        priors = warm_start.likely_priors(self._stretches(*sample))
        self.weights.prior.adopt(priors)
        for block, posterior in enumerate(self.posteriors):
            warm_start.start_posterior(posterior, self._stretches(block), priors)

    @torch.no_grad()
    def _sample(self, block: int, rng: np.random.Generator) -> Tensor:
        posterior = self.posteriors[block]
        return posterior.forward(noise_for(posterior, 1, rng), self.timings[block].is_first)[0]

    def run_round(self, rng: np.random.Generator) -> None:
        samples = [self._sample(block, rng) for block in range(len(self.blocks))]
        for block in np.resize(rng.permutation(len(self.blocks)), min(max(len(self.blocks), 3), 8)).tolist():
            observed, posterior = self.observed[block], self.posteriors[block]
            fixed = self.network.read(self.tape, observed), self.outcomes[observed], self.timings[block]
            for _ in range(TURN):
                bound = elbo(*fixed, self.weights.prior, posterior, noise_for(posterior, 1, rng))
                _ascend(self.chi_optimiser, bound.mean())
            samples[block] = self._sample(block, rng)
            self.fit_network(np.concatenate(self.observed), torch.cat(samples, 1), TURN, rng)
