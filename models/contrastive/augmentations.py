"""Random changes to a batch [batch, time, channel] that should leave its features alone."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor


def _beside(x: Tensor, values: ArrayLike) -> Tensor:
    return torch.as_tensor(values, dtype=x.dtype, device=x.device)


def _steps_at(x: Tensor, steps: ArrayLike) -> Tensor:
    return x.take_along_dim(torch.as_tensor(steps, device=x.device)[..., None], 1)


def _chosen(x: Tensor, rng: Generator, share: float, steps: int) -> Tensor:
    return _beside(x, rng.random((len(x), steps, 1))) < share


def jittered(x: Tensor, rng: Generator, deviation: float = 0.5) -> Tensor:
    return x + deviation * _beside(x, rng.standard_normal(x.shape, np.float32))


def scaled(x: Tensor, rng: Generator, deviation: float = 0.5) -> Tensor:
    return x * _beside(x, rng.normal(1, deviation, (len(x), 1, x.shape[2])))


def shifted(x: Tensor, rng: Generator, deviation: float = 0.5) -> Tensor:
    return x + _beside(x, rng.normal(0, deviation, (len(x), 1, x.shape[2])))


def masked(x: Tensor, rng: Generator, share: float = 0.1, fill: float = 0.0) -> Tensor:
    """Some steps, or bins of a spectrum, are blanked."""
    return x.masked_fill(_chosen(x, rng, share, x.shape[1]), fill)


def boosted(spectrum: Tensor, rng: Generator, share: float = 0.1) -> Tensor:
    """Some bins gain up to a tenth of the greatest amplitude."""
    gains = _beside(spectrum, rng.uniform(0, 0.1, spectrum.shape)) * spectrum.amax(1, keepdim=True)
    return spectrum + gains * _chosen(spectrum, rng, share, spectrum.shape[1])


def permuted(x: Tensor, rng: Generator, segments: int = 5) -> Tensor:
    """Each row is cut at random places, and the pieces are shuffled."""
    cuts = rng.integers(x.shape[1], size=(len(x), 1, segments - 1))
    segment = (np.arange(x.shape[1])[:, None] >= cuts).sum(2)
    places = np.take_along_axis(rng.random((len(x), segments)), segment, 1)
    return _steps_at(x, places.argsort(1, kind="stable"))


def either(first: Tensor, second: Tensor, rng: Generator) -> Tensor:
    """Each row from one or the other."""
    return torch.where(_chosen(first, rng, 0.5, 1), first, second)


def overlapping_crops(x: Tensor, rng: Generator) -> tuple[Tensor, Tensor, int]:
    """Two crops and the length of their overlap, with which the first ends and the second begins."""
    length = x.shape[1]
    overlap = int(rng.integers(2, length + 1))
    left = int(rng.integers(length - overlap + 1))
    start, end = int(rng.integers(left + 1)), int(rng.integers(left + overlap, length + 1))
    offsets = rng.integers(-start, length - end + 1, (len(x), 1))
    return (
        _steps_at(x, offsets + np.arange(start, left + overlap)),
        _steps_at(x, offsets + np.arange(left, end)),
        overlap,
    )
