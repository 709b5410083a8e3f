"""Driving a forecaster directly, on arrays."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import ndtri

from bench.processes import TEST_FROM, Draw, true_moments
from motecast.models.folders import SHIPPED, read_model
from motecast.models.forecaster import Forecaster, Future, Observations, Shape
from motecast.models.streaming.forecaster import StreamingForecaster
from motecast.models.summary import summarise

HOURLY = (24, 168)
DECILES = np.arange(1, 10) / 10


def default_model(*, adapts: bool = True, device: str = "cpu") -> StreamingForecaster:
    return StreamingForecaster(read_model(SHIPPED / "default"), torch.device(device), adapts=adapts)


def shape_of(values: np.ndarray, covariates: np.ndarray, cycles: tuple[int, ...]) -> Shape:
    targets, inputs = (f"y{i:02}" for i in range(values.shape[1])), (f"x{i:02}" for i in range(covariates.shape[1]))
    return Shape(cycles, tuple(targets), tuple(inputs))


def rolling_paths(
    model: Forecaster,
    values: np.ndarray,
    starts: Sequence[int],
    horizon: int,
    cycles: tuple[int, ...] = HOURLY,
    covariates: np.ndarray | None = None,
) -> torch.Tensor:
    """Paths [start, target, step, path], each from the values [step] or [step, target] before its start."""
    values = np.asarray(values, np.float64).reshape(len(values), -1)
    covariates = np.zeros((starts[-1] + horizon, 0)) if covariates is None else covariates
    state, seen, paths = model.start(shape_of(values, covariates, cycles)), 0, []
    for start in starts:
        past, ahead = np.arange(seen, start), np.arange(start, start + horizon)
        state, seen = model.update([state], [Observations(past, past, values[past], covariates[past])])[0].state, start
        paths.append(model.paths([state], [Future(ahead, ahead, covariates[ahead])]))
    return torch.cat(paths)


def pinball(quantiles: np.ndarray, actual: np.ndarray, levels: np.ndarray = DECILES) -> float:
    """The mean quantile loss of quantiles [..., level, step] for actual [..., step]."""
    errors = actual[..., None, :] - quantiles
    return float(np.nanmean(np.maximum(levels[:, None] * errors, (levels[:, None] - 1) * errors)))


def windows_of(draw: Draw, horizon: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the test windows, and their values [start, target, step]."""
    starts = np.arange(TEST_FROM, len(draw.values) - horizon + 1, stride)
    return starts, draw.values[starts[:, None] + np.arange(horizon)].swapaxes(1, 2)


def true_loss(draw: Draw, horizon: int, stride: int, levels: np.ndarray = DECILES) -> float:
    starts, actual = windows_of(draw, horizon, stride)
    means, deviations = np.array([true_moments(draw, start, horizon) for start in starts]).swapaxes(0, 1)
    return pinball(means[:, :, None] + deviations[:, :, None] * ndtri(levels)[:, None], actual, levels)


def model_loss(model: Forecaster, draw: Draw, horizon: int, stride: int, levels: np.ndarray = DECILES) -> float:
    starts, actual = windows_of(draw, horizon, stride)
    return pinball(summarise(rolling_paths(model, draw.values, starts, horizon), levels).quantiles, actual, levels)


def quantiles_after(
    model: Forecaster, contexts: Sequence[np.ndarray], horizon: int, cycles: tuple[int, ...] = HOURLY
) -> np.ndarray:
    """Deciles [context, step, decile], each from its context alone."""
    paths = torch.cat([rolling_paths(model, context, [len(context)], horizon, cycles) for context in contexts])
    return summarise(paths[:, 0], DECILES).quantiles.swapaxes(1, 2)
