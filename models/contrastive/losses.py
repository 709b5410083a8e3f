"""Contrastive losses, and the axes along which they are applied.

Every loss reads similarities [anchor, candidate], the column of each anchor's positive, and the number of negatives.
A candidate that is neither, such as the anchor itself, has similarity -inf.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, softplus

MARGIN = 0.2

Loss = Callable[[Tensor, Tensor, int], Tensor]


def info_nce(similarities: Tensor, positives: Tensor, negatives: int) -> Tensor:
    """How hard it is to pick the positive out of all the candidates."""
    return cross_entropy(similarities, positives)


def nce(similarities: Tensor, positives: Tensor, negatives: int) -> Tensor:
    """Logistic regression of the positive against the negatives, with the similarity as the log ratio of densities."""
    logits = similarities - math.log(negatives)
    # -log σ(g) = softplus(g) - g, so the positive may stay in the sum.
    return torch.mean(softplus(logits).sum(1) - logits.gather(1, positives[:, None])[:, 0])


def triplet(similarities: Tensor, positives: Tensor, negatives: int) -> Tensor:
    """The mean hinge over the negatives. For unit vectors |z-p|² - |z-n|² = 2(s_n - s_p)."""
    hinges = (2 * (similarities - similarities.gather(1, positives[:, None])) + MARGIN).relu()
    return torch.mean(hinges.sum(1) - MARGIN) / negatives  # the positive's own hinge is the margin


# MoCo is InfoNCE with another source of negatives, which the objectives arrange.
LOSSES: dict[str, Loss] = {"infonce": info_nce, "moco": info_nce, "nce": nce, "triplet": triplet}


@dataclass(frozen=True)
class Contrast:
    """A loss and its measure of similarity: the cosine over a temperature, or with None the raw dot product."""

    loss: Loss
    temperature: float | None = None

    def in_batch(self, first: Tensor, second: Tensor) -> Tensor:
        """SimCLR on two views [..., item, feature]: an anchor's negatives are the other items, in both views."""
        items = first.shape[-2]
        if items == 1:
            return first.sum() * 0
        views = self._scaled(torch.cat([first, second], -2)).reshape(-1, 2 * items, first.shape[-1])
        itself = torch.diag(views.new_full((2 * items,), -torch.inf))
        twins = torch.arange(2 * items, device=views.device).roll(items).repeat(len(views))
        return self.loss(torch.baddbmm(itself, views, views.mT).flatten(0, 1), twins, 2 * items - 2)

    def against(self, anchors: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        """Anchors and their positives [item, feature] against negatives [negative, feature] that they share."""
        anchors, positives, negatives = map(self._scaled, (anchors, positives, negatives))
        similarities = torch.cat([(anchors * positives).sum(1, keepdim=True), anchors @ negatives.T], 1)
        return self.loss(similarities, anchors.new_zeros(len(anchors), dtype=torch.long), len(negatives))

    def instance(self, first: Tensor, second: Tensor) -> Tensor:
        """On [batch, time, feature]: the negatives are the other series at the same step."""
        return self.in_batch(first.transpose(0, 1), second.transpose(0, 1))

    def temporal(self, first: Tensor, second: Tensor) -> Tensor:
        """On [batch, time, feature]: the negatives are the other steps of the same series."""
        return self.in_batch(first, second)

    def frequency(self, first: Tensor, second: Tensor) -> Tensor:
        """On [batch, time, feature]: the instance contrast at each frequency, of amplitudes and of phases."""
        amplitudes, phases = zip(_polar(first), _polar(second), strict=True)
        return (self.instance(*amplitudes) + self.instance(*phases)) / 2

    def hierarchical(self, first: Tensor, second: Tensor, instance_share: float = 0.5) -> Tensor:
        """The instance and temporal contrasts, averaged over time scales that double until one step is left."""
        levels = []
        while first.shape[1]:
            level = (1 - instance_share) * self.temporal(first, second)
            levels.append(level + instance_share * self.instance(first, second) if instance_share else level)
            first, second = _halved(first), _halved(second)
        return torch.stack(levels).mean()

    def _scaled(self, vectors: Tensor) -> Tensor:
        if self.loss is triplet:
            return normalize(vectors, dim=-1)
        return vectors if self.temperature is None else normalize(vectors, dim=-1) / math.sqrt(self.temperature)


def _halved(features: Tensor) -> Tensor:
    pairs = features.shape[1] // 2
    return features[:, : 2 * pairs].reshape(len(features), pairs, 2, features.shape[2]).amax(2)


def _polar(features: Tensor) -> tuple[Tensor, Tensor]:
    spectrum = torch.fft.rfft(normalize(features, dim=-1), dim=1) + 1e-6  # the phase has no gradient at zero
    return spectrum.abs(), spectrum.angle()
