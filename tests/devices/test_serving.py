"""Forecasts and embeddings on a GPU agree with the CPU's, and a batch does not wait for it series by series."""

from dataclasses import asdict
from functools import cache

import numpy as np
import pytest
import torch

from bench.models import HOURLY, shape_of
from motecast.models.contrastive.loading import build_encoder, load_encoder
from motecast.models.devices import CPU, choose_device
from motecast.models.folders import SavedModel
from motecast.models.forecaster import Future, Observations
from motecast.models.loading import forecaster_of
from motecast.models.representation.anomalies import masked_distances
from motecast.models.representation.embedding import embeddings, recent_stretch
from motecast.models.windowed.design import Design
from motecast.models.windowed.encoders import ENCODERS
from motecast.models.windowed.forecaster import Weights
from motecast.service.catalogue import Catalogue
from motecast.service.engine.local import LocalFleet
from motecast.service.series.answers import Breach, Forecast
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery
from motecast.service.series.outlook import Question
from motecast.service.timeline.stamps import HOUR
from tests.support import daily_cycle, quantiles_of

LENGTH, HORIZON = 200, 12
STEPS = np.arange(LENGTH)
TINY_ENCODER = {"channels": 1, "size": 8, "window": 16, "width": 4, "depth": 2}
# In deviations. A quantile of 512 independent paths has a standard error of 0.055 or more.
MONTE_CARLO = 0.05

# For each kind of series: its targets and covariates.
KINDS = {
    "plain": lambda rng: ({SOLE_TARGET: daily_cycle(LENGTH, rng)}, {}),
    "counts": lambda rng: ({SOLE_TARGET: rng.poisson(daily_cycle(LENGTH, rng)).astype(float)}, {}),
    "featureless": lambda rng: ({SOLE_TARGET: rng.exponential(size=LENGTH)}, {}),
    "motionless": lambda rng: ({SOLE_TARGET: np.full(LENGTH, 7.5)}, {}),
    "covariates": lambda rng: (
        {SOLE_TARGET: daily_cycle(LENGTH, rng) + 9 * (x := rng.random(LENGTH))},
        {"x": Cells(x)},
    ),
    "targets": lambda rng: ({name: daily_cycle(LENGTH, rng) for name in "ab"}, {}),
}


def fleet_of(catalogue, kind, count):
    fleet, rng = LocalFleet(catalogue), np.random.default_rng(0)
    fleet.change({f"s{i}": [Delivery(STEPS, STEPS * HOUR, STEPS * 0, *KINDS[kind](rng))] for i in range(count)})
    return fleet


def answers_of(fleet, read):
    return list(fleet.ask(dict.fromkeys(fleet.kept, Question(HORIZON, read))).values())


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_model_answers_alike(kind, gpu, catalogue):
    fleets = [fleet_of(each, kind, 2) for each in (catalogue, Catalogue(gpu))]
    for read in (Forecast(paths=8), Forecast(is_total=True, paths=8)):
        for pair in zip(*(answers_of(fleet, read) for fleet in fleets), strict=True):
            here, there = (answer.get("total", answer) for answer in pair)
            margin = MONTE_CARLO * np.ptp(quantiles_of(here), axis=0).max() / 2.56 + 1e-6
            assert np.abs(there["mean"] - here["mean"]).max() <= margin
            margin += kind == "counts"  # rounding may fall the other way
            assert np.abs(quantiles_of(there) - quantiles_of(here)).max() <= margin
            assert np.median(np.abs(there["paths"] - here["paths"])) <= margin
    breach = Breach(np.median(here["mean"]) / HORIZON + 1, None, "total")
    here, there = (answers_of(fleet, breach)[0]["cumulative_probability"] for fleet in fleets)
    assert there == pytest.approx(here, abs=0.02)


@cache
def untrained(encoder):
    """Its weights are random throughout, so that every layer shows in the paths."""
    inside = TINY_ENCODER | {"method": "ts2vec"} if encoder == "pretrained" else None
    design = Design(encoder, 6, 8, ("y00", "y01"), ("x00",), (), HOURLY, 50, (0.0,), (1.0,), (0.5,) * 3, inside)
    torch.manual_seed(0)
    weights = Weights(design).requires_grad_(False)
    for parameter in weights.network.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    for parameter in weights.prior.parameters():
        parameter -= 6
    return SavedModel(asdict(design) | {"adapts": True}, weights.state_dict(), encoder)


def updates_and_paths(model, series, length=30):
    rng, steps, ahead = np.random.default_rng(0), np.arange(length), length + np.arange(4)
    seen = [
        Observations(steps, steps, rng.normal(size=(length, 2)), rng.normal(size=(length, 1))) for _ in range(series)
    ]
    updated = model.update([model.start(shape_of(seen[0].values, seen[0].covariates, HOURLY))] * series, seen)
    paths = model.paths([each.state for each in updated], [Future(ahead, ahead, np.ones((4, 1)))] * series)
    return np.array([each.surprises for each in updated]), paths


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_trained_model_rolls_out_alike(encoder, gpu):
    here, there = (updates_and_paths(forecaster_of(untrained(encoder), device), 2) for device in (CPU, gpu))
    assert there[0] == pytest.approx(here[0], abs=0.01)
    assert (there[1].device.type, there[1].dtype) == ("cuda", torch.float64)
    assert (there[1].cpu() - here[1]).abs().mean() < MONTE_CARLO * here[1].std(-1).min()


@pytest.mark.parametrize("method", ["shipped", "ts2vec", "cost", "tfc"])
def test_embeddings_and_anomaly_distances_are_alike(method, gpu):
    encoder = load_encoder(None, CPU)[0] if method == "shipped" else build_encoder(TINY_ENCODER | {"method": method})
    values = daily_cycle(LENGTH, np.random.default_rng(0))[:, None] / 100
    stretches = [recent_stretch(encoder, STEPS[:end], values[:end], 64) for end in (70, 40, 90)]

    def read_on(device):
        encoder.to(device).eval()
        return embeddings(encoder, stretches), masked_distances(encoder, values, STEPS[:20], 16, lambda _: None)

    for here, there in zip(read_on(CPU), read_on(gpu), strict=True):
        assert there == pytest.approx(here, rel=1e-3, abs=1e-4)


def assert_flat(pretend, work):
    """What a GPU is asked to do for `work(series)` must not grow with the series."""
    work(2)  # its tables are sent once
    counts = []
    for series in (4, 20):
        pretend.counts.clear()
        work(series)
        counts.append(dict(pretend.counts))
    assert counts[0]["launches"] > 0
    assert counts[1] == counts[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_model_takes_a_batch_whole(kind, pretend):
    catalogue = Catalogue.on("cuda")
    assert_flat(pretend, lambda series: answers_of(fleet_of(catalogue, kind, series), Forecast()))


def test_a_trained_model_takes_a_batch_whole(pretend):
    model = forecaster_of(untrained("mlp"), choose_device("cuda"))
    assert_flat(pretend, lambda series: updates_and_paths(model, series))


def test_embeddings_take_a_batch_whole(pretend):
    encoder = load_encoder(None, choose_device("cuda"))[0]
    assert_flat(pretend, lambda series: embeddings(encoder, [torch.ones(512, 1)] * series))
