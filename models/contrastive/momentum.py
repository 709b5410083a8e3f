"""MoCo (He et al. 2020): keys from a slowly moving copy of the network, and a queue of them as negatives."""

import torch
from torch import Tensor, nn

from motecast.models.contrastive.losses import Contrast

MOMENTUM = 0.999
QUEUE_LENGTH = 256


@torch.no_grad()
def follow(follower: nn.Module, leader: nn.Module, momentum: float) -> None:
    """θ_follower ← m θ_follower + (1 - m) θ_leader"""
    for mine, theirs in zip(follower.parameters(), leader.parameters(), strict=True):
        mine.lerp_(theirs, 1 - momentum)


class Queue(nn.Module):
    """The newest keys, in a buffer, so that a checkpoint holds them."""

    keys: Tensor

    def __init__(self, contrast: Contrast, size: int, length: int = QUEUE_LENGTH) -> None:
        super().__init__()
        self.contrast = contrast
        self.register_buffer("keys", torch.randn(length, size))

    def forward(self, anchors: Tensor, keys: Tensor) -> Tensor:
        """The loss against earlier keys. Only then do these join them, or they would be their own negatives."""
        loss = self.contrast.against(anchors, keys.detach(), self.keys)
        self.keys = torch.cat([self.keys, keys.detach()])[-len(self.keys) :]
        return loss
