"""Reading a forecast from sample paths."""

from collections.abc import Sequence
from functools import lru_cache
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
    quantiles = ordered.index_select(-1, _ranks(tuple(levels), paths.shape[-1], paths.device)).mT.contiguous()
    return Summary(paths.mean(-1).cpu().numpy(), quantiles.cpu().numpy())


@lru_cache(maxsize=64)
def _ranks(levels: tuple[float, ...], paths: int, device: torch.device) -> Tensor:
    return torch.tensor([min(int(level * paths), paths - 1) for level in levels], device=device)
