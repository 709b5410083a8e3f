"""How much each fitted observation should count, by how like the newest ones its stretch of history is."""

from typing import NamedTuple

import numpy as np
import torch

from motecast.models.arrays import Floats, Integers
from motecast.models.drift.reweighting import effective_length, reweight
from motecast.models.training.corpus import Corpus

_MOST_LAGS = 32  # the cost is cubic in them, and drift shows in the newest


class Relevant(NamedTuple):
    observed: Integers  # each fitted observation, repeated in proportion to its weight
    effective_share: float  # of the history that the weights are worth, over all series


def _weights_of(corpus: Corpus, observed: Integers) -> Floats:
    """The mean of the targets' weights, each for the regression of that target on its own window."""
    windows = corpus.tape.inputs(observed, min(corpus.design.window, _MOST_LAGS), torch.device("cpu")).window.numpy()
    weights = np.zeros(len(observed))
    for target, outcomes in enumerate(corpus.tape.outcomes[observed].T):
        if (is_known := ~np.isnan(outcomes)).any():
            weights[is_known] += reweight(np.column_stack([windows[..., target], outcomes])[is_known]).weights
    return weights / weights.sum() if weights.any() else np.full(len(observed), 1 / len(observed))


def relevant(corpus: Corpus) -> Relevant:
    """Each series keeps its number of observations, so that it counts as much as it would without weights."""
    drawn, length = [], 0.0
    for observed in corpus.fitted:
        weights = _weights_of(corpus, observed)
        drawn.append(np.repeat(observed, np.diff(np.round(weights.cumsum() * len(observed)).astype(int), prepend=0)))
        length += effective_length(weights)
    return Relevant(np.concatenate(drawn), length / sum(map(len, drawn)))
