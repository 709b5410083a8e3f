"""What a windowed model is, apart from its weights, and which series it can serve."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.errors import ModelError
from motecast.models.forecaster import Shape

HARMONICS = 4  # of each cycle
LARGEST_COVARIATE = 8.0  # in its own deviations


def columns_named(names: tuple[str, ...], shape: Shape, covariates: Floats) -> Floats:
    """A series' covariates [step, name]. A level that it has not seen is 0 throughout."""
    columns = np.zeros((len(covariates), len(names)))
    for i, name in enumerate(names):
        if name in shape.covariates:
            columns[:, i] = covariates[:, shape.covariates.index(name)]
        elif name in shape.baselines:
            others = [other.startswith(name[: name.index("=") + 1]) for other in shape.covariates]
            columns[:, i] = 1 - covariates[:, others].sum(axis=1)
    return columns


def check_fit(targets: tuple[str, ...], covariates: tuple[str, ...], shape: Shape) -> None:
    """Raise ModelError unless a series has a model's targets and covariates. A sole target may have any name."""
    if shape.targets != targets and not len(shape.targets) == len(targets) == 1:
        wanted, found = (
            f"the targets {', '.join(names)}" if len(names) > 1 else "a single target"
            for names in (targets, shape.targets)
        )
        raise ModelError(f"the model forecasts {wanted}, and the series has {found} (for a file, see --multivariate)")
    present = {name.partition("=")[0] for name in (*shape.covariates, *shape.baselines)}
    if lacking := sorted({name.partition("=")[0] for name in covariates} - present):
        raise ModelError(f"the model needs covariates that the series lacks: {', '.join(lacking)}")


@dataclass(frozen=True)
class Design:
    encoder: str
    window: int  # in steps
    width: int
    targets: tuple[str, ...]
    covariates: tuple[str, ...]
    past_only: tuple[str, ...]
    cycles: tuple[int, ...]
    memory: int  # of the running centre, in steps
    covariate_centres: tuple[float, ...]
    covariate_scales: tuple[float, ...]
    persistence: tuple[float, ...]  # of each target, then each covariate: what a stand-in keeps of the last value
    pretrained: dict[str, Any] | None = None  # the description of the contrastive encoder inside, if there is one

    @classmethod
    def of(cls, description: Mapping[str, Any]) -> "Design":
        given = (description[field.name] for field in fields(cls) if field.name != "pretrained")
        values: list[Any] = [tuple(value) if isinstance(value, list) else value for value in given]
        design = replace(cls(*values), pretrained=description.get("pretrained"))
        counts = {len(design.covariates), len(design.covariate_centres), len(design.covariate_scales)}
        if counts != {len(design.persistence) - len(design.targets)} or min(design.window, design.memory) < 1:
            raise ValueError("its sizes contradict each other")
        return design

    @property
    def channels(self) -> int:
        return len(self.targets) + len(self.covariates)

    @cached_property
    def known_channels(self) -> Integers:
        """The covariates that are read at the very step that is forecast."""
        return len(self.targets) + np.flatnonzero([name not in self.past_only for name in self.covariates])

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        learnt = min(max(len(self.targets) + len(self.known_channels), 4), 8)
        return ("level", *(f"feature_{i + 1}" for i in range(learnt)))

    @cached_property
    def _harmonics(self) -> Integers:
        pairs = [(cycle, order) for cycle in self.cycles for order in range(1, min(HARMONICS, cycle // 2) + 1)]
        return np.array(pairs, np.int64).reshape(-1, 2).T

    @property
    def context_size(self) -> int:
        return len(self.known_channels) + 2 * len(self._harmonics[0]) + 1

    def context_of(self, rows: Floats, clocks: Integers) -> Floats:
        """What is known of steps before their values are: covariates from `rows`, the calendar, and a constant."""
        cycles, orders = self._harmonics
        angles = 2 * np.pi * orders * (clocks[:, None] % cycles) / cycles
        return np.hstack([rows[:, self.known_channels], np.sin(angles), np.cos(angles), np.ones((len(clocks), 1))])

    def standardised(self, shape: Shape, covariates: Floats) -> Floats:
        centred = columns_named(self.covariates, shape, covariates) - np.array(self.covariate_centres)
        return np.asarray(centred / self.covariate_scales).clip(-LARGEST_COVARIATE, LARGEST_COVARIATE)
