"""The Chronos models, forecasting the same contexts as Motecast."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from chronos import BaseChronosPipeline

from bench.models import DECILES

PEERS = ("chronos-bolt-small", "chronos-2")


@cache
def pipeline_of(name: str) -> BaseChronosPipeline:
    return BaseChronosPipeline.from_pretrained(f"amazon/{name}")


def peer_quantiles(name: str, contexts: Sequence[np.ndarray], horizon: int) -> np.ndarray:
    """Deciles [context, step, decile]."""
    found = []
    for start in range(0, len(contexts), 32):
        batch = [torch.tensor(context, dtype=torch.float32) for context in contexts[start : start + 32]]
        found += list(pipeline_of(name).predict_quantiles(batch, horizon, DECILES.tolist())[0])
    return np.array([each.numpy().reshape(horizon, -1) for each in found])
