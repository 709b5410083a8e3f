"""Learning classes from a few labelled series: a linear probe on their embeddings, and fine-tuning from there."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor, nn

from motecast.models.arrays import Floats, Integers
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.representation.embedding import embeddings, unit_embeddings

FOLDS = 5
TUNING_STEPS = 40
_TUNING_BATCH, _TUNING_RATE = 16, 3e-4


def _balancing_weights(classes: Integers) -> Floats:
    """Of each series, so that every class counts alike and a fold's share of a class does not tilt its scores."""
    counts = np.bincount(classes)
    return np.asarray(len(classes) / (len(counts) * counts[classes]))


class Probe(NamedTuple):
    """Logistic regression on standardised embeddings, with a standard normal prior on its weights."""

    centre: Tensor  # [size]
    weights: Tensor  # [size, class]
    bias: Tensor  # [class]

    @classmethod
    def fitted(cls, vectors: Floats, classes: Integers) -> "Probe":
        centre, scales = vectors.mean(0), vectors.std(0)
        scales = scales + 0.1 * scales.mean() + 1e-6  # a feature that barely varies must not be blown up
        inputs = np.column_stack([(vectors - centre) / scales, np.ones(len(vectors))])
        shares = _balancing_weights(classes)[:, None]
        wanted = np.eye(classes.max() + 1)[classes] * shares

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            logs = log_softmax(inputs @ flat.reshape(inputs.shape[1], -1), axis=1)
            gradient = inputs.T @ (shares * np.exp(logs) - wanted)
            return float(flat @ flat / 2 - (wanted * logs).sum()), flat + gradient.ravel()

        start = np.zeros(inputs.shape[1] * wanted.shape[1])
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x.reshape(inputs.shape[1], -1)
        parts = (centre, best[:-1] / scales[:, None], best[-1])
        return cls(*(torch.tensor(part, dtype=torch.float32) for part in parts))

    def logits(self, vectors: Tensor) -> Tensor:
        return (vectors.cpu() - self.centre) @ self.weights + self.bias


class Classifier:
    """Predicts some of a set of series from the labels of others, and sees no other label."""

    def __init__(
        self, encoder: ContrastiveEncoder, stretches: Sequence[Tensor], vectors: Floats, *, fine_tune: bool, seed: int
    ) -> None:
        self._encoder, self._stretches, self._vectors = encoder, stretches, vectors
        self._fine_tune, self._seed = fine_tune, seed

    def predict(self, taught: Integers, classes: Integers, asked: Integers) -> Floats:
        """Probabilities [asked, class], learnt from the series `taught`, which have `classes`."""
        vectors = self._vectors
        if self._fine_tune:
            used, vectors = np.concatenate([taught, asked]), np.empty_like(vectors)
            vectors[used] = embeddings(self._tuned(taught, classes), [self._stretches[i] for i in used])
        logits = Probe.fitted(vectors[taught], classes).logits(torch.from_numpy(vectors[asked]).float())
        return logits.double().softmax(1).numpy()

    def _tuned(self, taught: Integers, classes: Integers) -> ContrastiveEncoder:
        """A copy of the encoder, trained under the probe: a head that started at random would wreck its features."""
        encoder, rng = copy.deepcopy(self._encoder).requires_grad_(), np.random.default_rng(self._seed)
        probe, weights = Probe.fitted(self._vectors[taught], classes), _balancing_weights(classes)
        optimiser = torch.optim.Adam(encoder.parameters(), _TUNING_RATE)
        for batch in rng.choice(len(taught), (TUNING_STEPS, _TUNING_BATCH), p=weights / weights.sum()):
            logits = probe.logits(unit_embeddings(encoder, [self._stretches[i] for i in taught[batch]]))
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, torch.from_numpy(classes[batch])).backward()
            optimiser.step()
        return encoder

    def cross_validated(self, labelled: Integers, classes: Integers, advance: Callable[[int], None]) -> Floats:
        """Probabilities [labelled, class], each from a classifier that was not taught that series."""
        folds, probabilities = folds_of(classes, self._seed), np.empty((len(classes), classes.max() + 1))
        for fold in range(folds.max() + 1):
            is_held = folds == fold
            probabilities[is_held] = self.predict(labelled[~is_held], classes[~is_held], labelled[is_held])
            advance(1)
        return probabilities


def folds_of(classes: Integers, seed: int) -> Integers:
    """Deal each class round the folds, so that one with two series is never wholly held out."""
    order, folds = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes)), np.empty_like(classes)
    folds[order] = np.arange(len(classes)) % FOLDS
    return folds
