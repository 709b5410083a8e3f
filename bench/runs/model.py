"""The models alone, with no server: `model [auto|cpu|cuda] [small]`. On a GPU, also how well it agrees with the CPU.

A checkout needs only torch, numba, numpy, scipy and safetensors for it: PYTHONPATH=.typecheck python -m bench model
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from bench.models import DECILES, HOURLY, default_model
from bench.report import print_table
from bench.training import example_of
from motecast.models.contrastive.loading import load_encoder, standardised
from motecast.models.contrastive.pool import Pool
from motecast.models.contrastive.recipe import recipe_for
from motecast.models.contrastive.training import Pretraining
from motecast.models.devices import CPU, choose_device
from motecast.models.errors import ModelError
from motecast.models.folders import SavedModel
from motecast.models.forecaster import Batch, Forecaster, Future, Observations, State
from motecast.models.representation.embedding import RECENT_STEPS, embeddings
from motecast.models.routing import Routed
from motecast.models.summary import summarise
from motecast.models.training import pretrain
from motecast.models.training.corpus import Corpus
from motecast.models.training.stages import StaticStage
from motecast.models.windowed.forecaster import Weights, WindowedForecaster

HISTORY, HORIZON, DISTINCT = 2048, 24, 4
AHEAD = HISTORY + np.arange(HORIZON)
FUTURE = Future(AHEAD, AHEAD, np.zeros((HORIZON, 0)))
VALUES = 100 + 20 * np.sin(np.arange(HISTORY) * np.pi / 12) + np.random.default_rng(0).normal(0, 3, (DISTINCT, HISTORY))
EXAMPLES = [example_of(values, HOURLY) for values in VALUES]
# In deviations: the standard error of the median of 512 independent paths, which is the steadiest quantile.
MONTE_CARLO_ERROR = 0.055


class Sizes(NamedTuple):
    batches: tuple[int, ...] = (1, 100, 10_000)
    rolled_out: tuple[int, ...] = (1, 100)
    streaming: pretrain.Recipe = pretrain.Recipe(steps=100)
    seconds: float = 2.0  # for each figure, at least


SMALL = Sizes((1, 100), (1,), pretrain.Recipe(steps=100, batch_size=16), 0.3)


def _rate(work: Callable[[], object], count: int, seconds: float) -> float:
    """Things a second, if `work` does `count` of them and has waited for the GPU when it returns."""
    work()
    times = []
    while sum(times) < seconds:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return count / float(np.median(times))


def _states(model: Forecaster) -> list[State]:
    blank = [model.start(shape) for _, shape, _ in EXAMPLES]
    return [updated.state for updated in model.update(blank, [observed for *_, observed in EXAMPLES])]


def _cycled(items: list, count: int) -> list:
    return [items[i % len(items)] for i in range(count)]


def _deciles(model: Forecaster, states: list[State]) -> np.ndarray:
    size = model.series_per_call(states[0].shape, HORIZON)
    parts = (states[start : start + size] for start in range(0, len(states), size))
    return np.concatenate([summarise(model.paths(part, [FUTURE] * len(part)), DECILES).quantiles for part in parts])


def _updater(model: Forecaster, states: list[State]) -> Callable[[], None]:
    """Each call gives every series its next value."""
    count = len(states)
    steps = np.full(count, HISTORY)
    observed = Observations(steps, steps, np.empty((count, 1)), np.zeros((count, 0)))
    batch = Batch.of([state.buffer for state in states], [1] * count, observed)

    def update() -> None:
        observed.values[:, 0] = np.resize(VALUES[:, steps[0] % (HISTORY // 24 * 24)], count)
        model.advance(states[0].shape, batch)
        steps[:] += 1

    return update


def _stretches() -> list[torch.Tensor]:
    return [torch.from_numpy(standardised(values[-RECENT_STEPS:, None])) for values in VALUES]


def _lstm(device: torch.device, steps: int) -> tuple[SavedModel, Callable[[], object]]:
    """A model after some steps of training, and a call that takes as many more."""
    torch.manual_seed(0)
    corpus, rng = Corpus.of(EXAMPLES, "lstm", None, 32, 0.2), np.random.default_rng(0)
    stage = StaticStage(corpus, Weights(corpus.design).to(device))

    def train() -> float:
        stage.fit_network(stage.observed, None, steps, rng)
        return stage.network.static_weights.sum().item()

    stage.start(rng)
    train()
    return SavedModel(asdict(corpus.design) | {"adapts": False}, stage.weights.state_dict(), "lstm"), train


def _pretraining_rate(run: Callable[[Path, Callable[[int, float], None]], object]) -> float:
    """From a run's first report to its last, which leaves out its start-up and the making of examples."""
    reports = []
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), lambda done, _: reports.append((done, time.perf_counter())))
    steps, seconds = np.subtract(reports[-1], reports[0])
    return steps / seconds


def _rates(device: torch.device, sizes: Sizes) -> Iterator[tuple[str, float]]:
    rate, model = partial(_rate, seconds=sizes.seconds), default_model(device=device.type)
    states, encoder = _states(model), load_encoder(None, device)[0]
    for size in sizes.batches:
        yield f"Updates, in batches of {size:,}", rate(_updater(model, _cycled(states, size)), size)
    for size in sizes.batches:
        yield f"Forecasts, in batches of {size:,}", rate(partial(_deciles, model, _cycled(states, size)), size)
    saved, train = _lstm(device, 10)
    states = _states(lstm := WindowedForecaster(saved, device))
    for size in sizes.rolled_out:
        yield f"An LSTM's forecasts, in batches of {size:,}", rate(partial(_deciles, lstm, _cycled(states, size)), size)
    for size in sizes.batches:
        work = partial(embeddings, encoder, _cycled(_stretches(), size))
        yield f"Embeddings, in batches of {size:,}", rate(work, size)
    yield "Training steps, DynaConF's LSTM", rate(train, 10)
    yield (
        f"Training steps, streaming, on {sizes.streaming.batch_size} examples",
        _pretraining_rate(lambda folder, report: pretrain.pretrain_streaming(sizes.streaming, folder, device, report)),
    )
    pool = Pool([[standardised(values[:, None]) for values in VALUES]])
    recipe = recipe_for("ts2vec", pool, steps=round(10 * sizes.seconds))
    yield (
        "Training steps, TS2Vec",
        _pretraining_rate(lambda folder, report: Pretraining(recipe, pool, folder, device).run(report)),
    )


def gaps_from_cpu(gpu: torch.device) -> Iterator[tuple[str, float, float]]:
    """What is compared, the largest gap, and the most that it may be."""
    lstm = _lstm(gpu, 2)[0]
    makers = {"default": lambda device: default_model(device=device.type), "LSTM": partial(WindowedForecaster, lstm)}
    for name, make in makers.items():
        here, there = (_deciles(model, _states(model)) for model in map(make, (CPU, gpu)))
        deviations = np.ptp(here, axis=-2, keepdims=True) / 2.563
        yield (
            f"Deciles of the {name} model, in deviations",
            np.abs((there - here) / deviations).max(),
            MONTE_CARLO_ERROR,
        )
    here, there = (embeddings(load_encoder(None, device)[0], _stretches()) for device in (CPU, gpu))
    yield "Embeddings, of length 1", np.linalg.norm(there - here, axis=1).max(), 0.001


def main(device_name: str = "auto", size: str = "full") -> None:
    if device_name not in ("auto", "cpu", "cuda") or size not in ("full", "small"):
        raise SystemExit("usage: ./run bench model [auto|cpu|cuda] [small]")
    try:
        device = choose_device(device_name)
    except ModelError as error:
        raise SystemExit(str(error)) from None
    name = "one CPU core" if device == CPU else torch.cuda.get_device_name(device)
    rates = _rates(device, SMALL if size == "small" else Sizes())
    print_table(
        ["Work", f"A second, on {name}"], ((work, f"{rate:,.{0 if rate > 99 else 1}f}") for work, rate in rates)
    )
    if device == CPU:
        return
    routed = Routed(default_model(), default_model(device=device.type))
    crossovers = {"Updates": routed.fewest_updated, "Forecasts": routed.fewest_forecast / HORIZON}
    print_table(["Work", "Series from which `auto` uses the GPU"], crossovers.items())
    gaps = list(gaps_from_cpu(device))
    print_table(["Compared with the CPU", "Largest gap", "Allowed"], ((what, f"{a:.1e}", b) for what, a, b in gaps))
    if not all(gap <= allowed for _, gap, allowed in gaps):
        raise SystemExit("The GPU does not agree with the CPU.")
