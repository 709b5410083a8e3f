"""Series of a few plainly different kinds, and encoders to read them."""

import numpy as np
import torch

from motecast.models.contrastive.loading import build_encoder
from motecast.models.folders import save_model
from tests.support import daily_cycle

KINDS = {
    "cycle": lambda length, rng: daily_cycle(length + 24, rng)[rng.integers(24) :][:length],
    "walk": lambda length, rng: rng.standard_normal(length).cumsum(),
    "spikes": lambda length, rng: rng.random(length) + 20 * (rng.random(length) < 0.05),
}


def untrained_encoder(folder, channels=1, seed=0, method="ts2vec"):
    """A small one, saved as pretrain would."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        encoder = build_encoder(
            {"method": method, "channels": channels, "size": 12, "window": 16, "width": 8, "depth": 2}
        )
    save_model(folder, {"encoder": "contrastive", **encoder.description()}, encoder.state_dict())
    return encoder.eval()


def cosine(one, other):
    return float(np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other))
