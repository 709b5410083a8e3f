"""Small trained models for tests, each made once."""

from functools import cache

import numpy as np

from bench.models import HOURLY
from bench.training import CPU, example_of, train
from motecast.models.training.dynaconf import Recipe
from motecast.models.windowed.forecaster import WindowedForecaster
from tests.support import daily_cycle

EFFECT = 10.0  # of each covariate on each target


def hourly_example(targets=1, covariates=0, seed=0, length=400):
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((length, covariates))
    values = np.column_stack([daily_cycle(length, rng) for _ in range(targets)])
    return example_of(values + EFFECT * inputs.sum(1, keepdims=True), HOURLY, inputs)


@cache
def small_model(encoder="mlp", targets=1, covariates=0, seed=0):
    recipe = Recipe(encoder, window=6, width=8, rounds=1, seed=seed)
    return train([hourly_example(targets, covariates)], recipe).dynamic


def small_forecaster(*arguments, device=CPU):
    return WindowedForecaster(small_model(*arguments), device)
