"""Data sets pooled for pretraining, each with the same say whatever its size."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motecast.models.arrays import Singles
from motecast.models.contrastive.loading import standardised
from motecast.models.errors import ModelError

SHORTEST = 8  # values in a series
PIECE = 3000  # long series are split, so that they are drawn more often


@dataclass(frozen=True)
class Sample:
    """`share` of a window of one series, and the rest from a window of its partner."""

    series: Singles
    partner: Singles
    share: float


def is_usable(series: Singles) -> bool:
    return bool(np.isfinite(series).all(1).sum() >= SHORTEST)


class Pool:
    def __init__(self, datasets: Sequence[Sequence[Singles]]) -> None:
        """Each data set is a list of standardised series [time, channel]."""
        self._datasets = [
            [piece for series in dataset for piece in np.array_split(series, len(series) // PIECE or 1)]
            for dataset in datasets
        ]
        self._datasets = [list(filter(is_usable, dataset)) for dataset in self._datasets]
        if not self._datasets or not all(self._datasets):
            raise ModelError(f"each data set needs a series with at least {SHORTEST} values")
        pieces = [piece for dataset in self._datasets for piece in dataset]
        self.channels, self.longest = pieces[0].shape[1], max(map(len, pieces))
        if any(piece.shape[1] != self.channels for piece in pieces):
            raise ModelError("series that are pooled must have the same number of channels")
        self.size = sum(piece.size for piece in pieces)
        digest = hashlib.sha256(str([list(map(len, dataset)) for dataset in self._datasets]).encode())
        for piece in pieces:
            digest.update(piece.tobytes())
        self.fingerprint = digest.hexdigest()[:16]

    def samples(self, rng: Generator, count: int, mixup: float) -> list[Sample]:
        """With mixup, each has a partner from another data set, and a share drawn from Beta(mixup, mixup)."""
        sets = len(self._datasets)
        sources = rng.integers(sets, size=count)
        series = self._series(rng, sources.tolist())
        if not mixup or sets == 1:
            return [Sample(one, one, 1.0) for one in series]
        partners = self._series(rng, ((sources + rng.integers(1, sets, count)) % sets).tolist())
        return list(map(Sample, series, partners, rng.beta(mixup, mixup, count).tolist()))

    def _series(self, rng: Generator, sources: list[int]) -> list[Singles]:
        """No series comes twice until all have come, since it would be its own negative."""
        turns = {}
        for source in sorted(set(sources)):
            available, wanted = len(self._datasets[source]), sources.count(source)
            turns[source] = iter(np.resize(rng.choice(available, min(available, wanted), replace=False), wanted))
        return [self._datasets[source][next(turns[source])] for source in sources]


def windows_of(samples: Sequence[Sample], rng: Generator, length: int, *, rescaled: bool = False) -> Singles:
    """A random window of each sample, [sample, length, channel]. A short series comes after missing values."""

    def window(series: Singles) -> Singles:
        start = rng.integers(max(len(series) - length, 0) + 1)
        part = series[start : start + length]
        padded = np.full((length, series.shape[1]), np.nan, np.float32)
        padded[-len(part) :] = standardised(part) if rescaled else part
        return padded

    def mixed(sample: Sample) -> Singles:
        if sample.share == 1:
            return window(sample.series)
        parts = np.stack([sample.share * window(sample.series), (1 - sample.share) * window(sample.partner)])
        return np.where(np.isnan(parts[int(sample.share < 0.5)]), np.nan, np.nansum(parts, 0))

    return np.stack([mixed(sample) for sample in samples], dtype=np.float32)
