"""Training a windowed model on arrays."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.models import shape_of
from motecast.models.devices import CPU
from motecast.models.forecaster import Observations
from motecast.models.training.corpus import Example
from motecast.models.training.dynaconf import Recipe, Trained, Training
from motecast.models.windowed.forecaster import WindowedForecaster


def example_of(values: np.ndarray, cycles: tuple[int, ...] = (), covariates: np.ndarray | None = None) -> Example:
    """From values [step] or [step, target]."""
    values, steps = np.asarray(values, np.float64).reshape(len(values), -1), np.arange(len(values))
    covariates = np.zeros((len(values), 0)) if covariates is None else covariates
    return Example("series", shape_of(values, covariates, cycles), Observations(steps, steps, values, covariates))


def train(examples: Sequence[Example], recipe: Recipe) -> Trained:
    with tempfile.TemporaryDirectory() as folder:
        return Training(examples, recipe, Path(folder), CPU).run()


def dynamic_and_static(examples: Sequence[Example], recipe: Recipe) -> list[WindowedForecaster]:
    return [WindowedForecaster(saved, CPU) for saved in train(examples, recipe)]
