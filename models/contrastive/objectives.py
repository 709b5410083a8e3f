"""What each method learns from a batch, and with which optimiser."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Generic, TypeVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import dropout
from torch.optim import Optimizer

from motecast.models.contrastive import augmentations as augment
from motecast.models.contrastive.cost import CoST
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.losses import LOSSES, Contrast
from motecast.models.contrastive.momentum import MOMENTUM, Queue, follow
from motecast.models.contrastive.pool import SHORTEST, Sample, windows_of
from motecast.models.contrastive.recipe import Recipe
from motecast.models.contrastive.tfc import TFC, magnitudes, z_scored
from motecast.models.contrastive.ts2vec import TS2Vec

Encoder = TypeVar("Encoder", bound=ContrastiveEncoder)

DROPOUT = 0.1


class _Pairing(nn.Module):
    """Contrasts two views [item, size] through a head that only training uses: in the batch, or against a queue."""

    def __init__(self, recipe: Recipe, temperature: float, size: int, head: nn.Module | None = None) -> None:
        super().__init__()
        self.contrast, self.head = Contrast(LOSSES[recipe.loss], temperature), head or nn.Identity()
        self.queue = Queue(self.contrast, size) if recipe.loss == "moco" else None
        self.key_head = deepcopy(self.head).requires_grad_(False) if self.queue else self.head

    def forward(self, anchors: Tensor, keys: Tensor) -> Tensor:
        if self.queue is None:
            return self.contrast.in_batch(self.head(anchors), self.head(keys))
        follow(self.key_head, self.head, MOMENTUM)
        loss: Tensor = self.queue(self.head(anchors), self.key_head(keys))
        return loss


class Objective(nn.Module, ABC, Generic[Encoder]):
    """An encoder with all else that its training keeps, so that one `state_dict` is the whole run."""

    def __init__(self, encoder: Encoder, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self.recipe = encoder, recipe
        self.key_encoder = deepcopy(encoder).requires_grad_(False) if recipe.loss == "moco" else encoder

    @abstractmethod
    def loss(self, samples: Sequence[Sample], rng: Generator) -> Tensor: ...

    @abstractmethod
    def optimisers(self) -> dict[str, Optimizer]: ...

    def pace(self, done: int) -> float:
        """The share of its learning rate that an optimiser uses after `done` steps."""
        return 1.0

    def after_step(self, done: int) -> None:
        if self.key_encoder is not self.encoder:
            follow(self.key_encoder, self.encoder, MOMENTUM)

    def result(self) -> Encoder:
        return self.encoder

    def _learned(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def _windows(self, samples: Sequence[Sample], rng: Generator, length: int, *, rescaled: bool = False) -> Tensor:
        return torch.from_numpy(windows_of(samples, rng, length, rescaled=rescaled)).to(next(self.parameters()).device)


class TS2VecObjective(Objective[TS2Vec]):
    def __init__(self, encoder: TS2Vec, recipe: Recipe) -> None:
        super().__init__(encoder, recipe)
        self.average = deepcopy(encoder).requires_grad_(False)
        self.instances = _Pairing(recipe, 0.07, recipe.size) if recipe.loss == "moco" else None

    def loss(self, samples: Sequence[Sample], rng: Generator) -> Tensor:
        return self._context_loss(samples, rng, self.recipe.window)

    def _context_loss(self, samples: Sequence[Sample], rng: Generator, window: int) -> Tensor:
        window = min(window, max(len(sample.series) for sample in samples))
        left, right, overlap = augment.overlapping_crops(self._windows(samples, rng, window), rng)
        first = dropout(self.encoder.steps(augment.masked(left, rng, 0.5, torch.nan))[:, -overlap:], DROPOUT)
        second = dropout(self.key_encoder.steps(augment.masked(right, rng, 0.5, torch.nan))[:, :overlap], DROPOUT)
        contrast = Contrast(LOSSES[self.recipe.loss])
        if self.instances is None:
            return contrast.hierarchical(first, second)
        step = int(rng.integers(overlap))  # the queue stands in for the other series
        instance: Tensor = self.instances(first[:, step], second[:, step])
        return (instance + contrast.hierarchical(first, second, instance_share=0)) / 2

    def optimisers(self) -> dict[str, Optimizer]:
        return {"all": torch.optim.AdamW(self._learned(), 1e-3, fused=True)}

    def after_step(self, done: int) -> None:
        super().after_step(done)
        follow(self.average, self.encoder, done / (done + 1))

    def result(self) -> TS2Vec:
        return self.average


class SummaryObjective(TS2VecObjective):
    """TS2Vec, and a contrast between the embeddings of two windows from anywhere in a series.

    They share neither phase, length nor scale, so all that can pair them is how the series behaves.
    """

    def __init__(self, encoder: TS2Vec, recipe: Recipe) -> None:
        super().__init__(encoder, recipe)
        self.series = _Pairing(recipe, 0.2, recipe.size)

    def loss(self, samples: Sequence[Sample], rng: Generator) -> Tensor:
        shortest = max(self.recipe.window // 4, SHORTEST)
        # Eight lengths in all, since each new shape makes the convolutions plan afresh.
        lengths = shortest + (self.recipe.window - shortest) * rng.integers(8, size=2) // 7
        first, second = (self._windows(samples, rng, length, rescaled=True) for length in lengths)
        series: Tensor = self.series(self.encoder.embed(first), self.key_encoder.embed(second))
        return series + 0.2 * self._context_loss(samples[:8], rng, shortest)

    def optimisers(self) -> dict[str, Optimizer]:
        """Muon for the hidden matrices, where it needs far fewer steps than AdamW."""
        hidden = [p for p in self._learned() if p.ndim == 2 and p is not self.encoder.backbone.project.weight]
        rest = [p for p in self._learned() if all(p is not matrix for matrix in hidden)]
        return {
            "hidden": torch.optim.Muon(hidden, 6e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            "rest": torch.optim.AdamW(rest, 6e-3, weight_decay=0.0, fused=True),
        }

    def pace(self, done: int) -> float:
        return min((done + 1) / 20, 1, 1.5 * (1 - done / self.recipe.steps))

    def result(self) -> TS2Vec:
        return self.encoder  # a falling rate does the work of averaging


class CoSTObjective(Objective[CoST]):
    def __init__(self, encoder: CoST, recipe: Recipe) -> None:
        super().__init__(encoder, recipe)
        half = recipe.size // 2
        head = nn.Sequential(nn.Linear(half, half), nn.ReLU(), nn.Linear(half, half))
        self.trends = _Pairing(recipe, 0.07, half, head)

    def loss(self, samples: Sequence[Sample], rng: Generator) -> Tensor:
        windows, step = self._windows(samples, rng, self.recipe.window), int(rng.integers(self.recipe.window))
        views = self._view(windows, rng), self._view(windows, rng)
        features = self.encoder.backbone(torch.cat(views))
        first, second = features.chunk(2)
        keys = second if self.key_encoder is self.encoder else self.key_encoder.backbone(views[1])
        trend: Tensor = self.trends(self.encoder.trend(first, step), self.key_encoder.trend(keys, step))
        seasons = dropout(self.encoder.season(features), DROPOUT).chunk(2)
        return trend + 0.0005 * Contrast(LOSSES[self.recipe.loss]).frequency(*seasons)

    @staticmethod
    def _view(x: Tensor, rng: Generator) -> Tensor:
        for change in (augment.scaled, augment.shifted, augment.jittered):
            x = augment.either(x, change(x, rng), rng)
        return x

    def optimisers(self) -> dict[str, Optimizer]:
        return {"all": torch.optim.SGD(self._learned(), 1e-3, momentum=0.9, weight_decay=1e-4, fused=True)}

    def pace(self, done: int) -> float:
        return (1 + math.cos(math.pi * done / self.recipe.steps)) / 2


def consistency(contrast: Contrast, time: Sequence[Tensor], frequency: Sequence[Tensor]) -> Tensor:
    """TF-C's L_C, from each branch's z, plain and augmented: the plain pair should be the closest, by a margin of 1."""
    plain, *others = (contrast.in_batch(z_time, z_frequency) for z_time in time for z_frequency in frequency)
    return (plain - torch.stack(others) + 1).sum()


class TFCObjective(Objective[TFC]):
    def __init__(self, encoder: TFC, recipe: Recipe) -> None:
        super().__init__(encoder, recipe)
        self.times, self.frequencies = (_Pairing(recipe, 0.2, encoder.time.hidden_size) for _ in range(2))

    def loss(self, samples: Sequence[Sample], rng: Generator) -> Tensor:
        windows = z_scored(self._windows(samples, rng, self.recipe.window, rescaled=True))
        spectra = magnitudes(windows)
        noisy = augment.either(augment.jittered(windows, rng), augment.scaled(windows, rng), rng)
        broken = augment.either(augment.permuted(windows, rng), augment.masked(windows, rng), rng)
        changed = augment.either(augment.masked(spectra, rng), augment.boosted(spectra, rng), rng)
        time, time_z = self.encoder.time(windows)
        frequency, frequency_z = self.encoder.frequency(spectra)
        other_time, other_time_z = self.key_encoder.time(augment.either(noisy, broken, rng))
        other_frequency, other_frequency_z = self.key_encoder.frequency(changed)
        within: Tensor = self.times(time, other_time) + self.frequencies(frequency, other_frequency)
        across = consistency(self.times.contrast, (time_z, other_time_z), (frequency_z, other_frequency_z))
        return (within + across) / 2

    def optimisers(self) -> dict[str, Optimizer]:
        return {"all": torch.optim.Adam(self._learned(), 3e-4, weight_decay=3e-4, fused=True)}


def objective_for(encoder: ContrastiveEncoder, recipe: Recipe) -> Objective[Any]:
    kinds: dict[str, type[Objective[Any]]] = {"ts2vec": TS2VecObjective, "cost": CoSTObjective, "tfc": TFCObjective}
    kind: type[Objective[Any]] = SummaryObjective if recipe.summarises else kinds[recipe.method]
    return kind(encoder, recipe)
