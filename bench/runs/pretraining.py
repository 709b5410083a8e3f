"""DynaConF with and without a pretrained encoder, on short and long histories.

Each model is trained on the points just before a test stretch of one series, and forecasts that stretch one step
at a time. "From scratch" is the shipped encoder's architecture with random weights, all of them trained.
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bench.load import median_seconds
from bench.models import DECILES, default_model, pinball, rolling_paths
from bench.report import print_table
from bench.suites import geometric_mean, tasks_of
from bench.training import CPU, example_of, train
from motecast.models.contrastive.loading import build_encoder, load_encoder
from motecast.models.folders import save_model
from motecast.models.forecaster import Forecaster
from motecast.models.summary import summarise
from motecast.models.training.dynaconf import Recipe
from motecast.models.windowed.forecaster import WindowedForecaster

TASKS = ("transformer_load", "air_quality", "bike_rentals", "taxi")  # the first series of each
HISTORIES, TESTED = (200, 2000), 300
BASE = Recipe("mlp", rounds=6, patience=2)


def _recipes(folder: Path) -> dict[str, Recipe]:
    torch.manual_seed(0)
    untrained = build_encoder(load_encoder(None, CPU)[0].description())
    save_model(folder, untrained.description(), untrained.state_dict())
    frozen = replace(BASE, encoder="pretrained")
    return {
        "MLP": BASE,
        "From scratch": replace(frozen, pretrained=folder, fine_tune=True),
        "Frozen": frozen,
        "Fine-tuned": replace(frozen, fine_tune=True),
    }


def _loss(model: Forecaster, values: np.ndarray, cycles: tuple[int, ...]) -> float:
    starts = np.arange(len(values) - TESTED, len(values))
    quantiles = summarise(rolling_paths(model, values, starts, 1, cycles), DECILES).quantiles
    return pinball(quantiles, values[starts, None, None])


def _rows(recipes: dict[str, Recipe]) -> Iterator[list[object]]:
    tasks = [task for task in tasks_of("suite") if task.name in TASKS]
    for history in HISTORIES:
        ratios, seconds = [], np.zeros(len(recipes))
        for task in tasks:
            values, models = task.table.iloc[-history - TESTED :, 0].to_numpy(float), []
            for i, recipe in enumerate(recipes.values()):
                began = time.process_time()
                models.append(
                    WindowedForecaster(train([example_of(values[:history], task.cycles)], recipe).dynamic, CPU)
                )
                seconds[i] += (time.process_time() - began) / len(tasks)
            losses = np.array([_loss(model, values, task.cycles) for model in (*models, default_model())])
            ratios.append(losses / losses[0])
            yield [history, task.name, *ratios[-1]]
        yield [history, "**geometric mean**", *map(geometric_mean, np.transpose(ratios))]
        yield [history, "CPU seconds to train", *(f"{each:.1f}" for each in seconds), "0"]
    times = (_forecast_seconds(model, values[:200], task.cycles) for model in (*models, default_model()))
    yield ["", "ms for 200 points and a 24-step forecast", *(f"{1e3 * each:.0f}" for each in times)]


def _forecast_seconds(model: Forecaster, values: np.ndarray, cycles: tuple[int, ...]) -> float:
    return median_seconds(lambda: rolling_paths(model, values, [len(values)], 24, cycles), 3)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recipes = _recipes(Path(folder))
        print_table(["Points", "Quantile loss ÷ the MLP's", *recipes, "Default model"], _rows(recipes))
