"""TS2Vec (Yue et al. 2022): a feature for every step, which stays the same when its context changes."""

import torch
from torch import Tensor, nn

from motecast.models.contrastive.backbone import Backbone
from motecast.models.contrastive.encoder import ContrastiveEncoder


class _Summary(nn.Module):
    """From each feature's mean and spread over time, which depend on neither phase nor length, to one vector."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Linear(3 * size, 4 * size), nn.GELU(), nn.Linear(4 * size, size))

    def forward(self, features: Tensor, is_seen: Tensor) -> Tensor:
        weights = (is_seen / is_seen.sum(1, keepdim=True).clamp_min(1))[:, None]
        mean = weights @ features
        deviation = (features - mean).abs()
        spread = (weights @ deviation + 1e-3).log()
        spikiness = (weights @ deviation.square() + 1e-6).log() / 2 - spread
        summary: Tensor = self.read(torch.cat([mean, spread + 1, 3 * spikiness - 1], -1)[:, 0])
        return summary


class TS2Vec(ContrastiveEncoder):
    """A series' embedding is each feature's maximum, or, with `summarises`, a learned summary."""

    method = "ts2vec"

    def __init__(self, channels: int, size: int, window: int, width: int, depth: int, summarises: bool = False) -> None:
        super().__init__(channels, size, window, width=width, depth=depth, summarises=summarises)
        self.backbone = Backbone(channels, width, depth, size)
        self.summary = _Summary(size) if summarises else None

    def steps(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """[batch, time, size]. `mask` [batch, time] is True at the steps to hide, which then count as missing.

        Each feature sees later steps too. For one that must not, give `last` a window that ends there.
        """
        features: Tensor = self.backbone(x, mask)
        return features

    def embed(self, x: Tensor) -> Tensor:
        features, is_seen = self.steps(x), ~x.isnan().any(-1)
        if self.summary is not None:
            summary: Tensor = self.summary(features, is_seen)
            return summary
        is_skipped = ~is_seen & is_seen.any(1, keepdim=True)
        return features.masked_fill(is_skipped[..., None], -torch.inf).amax(1)

    def last(self, x: Tensor) -> Tensor:
        return self.backbone.last(x)
