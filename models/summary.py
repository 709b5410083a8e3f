"""Reading a forecast from sample paths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models.arrays import Floats


class Summary(NamedTuple):
    mean: Floats  # [..., step]
    quantiles: Floats  # [..., level, step]


def summarise(paths: Tensor, levels: Sequence[float]) -> Summary:
    """The mean and quantiles of paths [..., step, path].

    A quantile is the value of one path, so quantiles never cross, and those of whole numbers are whole.
    """
    # On a CPU, numpy's vectorised sort is over ten times as fast as torch's.
    ordered = paths.sort().values if paths.is_cuda else torch.from_numpy(np.sort(paths.numpy()))
    ranks = [min(int(level * paths.shape[-1]), paths.shape[-1] - 1) for level in levels]
    quantiles = ordered[..., ranks].transpose(-1, -2).contiguous()
    # Averaging departures from the median keeps a large offset from costing precision.
    middle = ordered[..., paths.shape[-1] // 2, None]
    mean = middle[..., 0] + (paths - middle).mean(-1)
    return Summary(mean.cpu().numpy(), quantiles.cpu().numpy())
