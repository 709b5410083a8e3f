"""Serving trained models."""

import shutil
import time
import uuid

import numpy as np
import pytest

from bench.models import rolling_paths
from motecast.models.folders import WEIGHTS_FILE, save_model
from motecast.service.catalogue import RECHECK_SECONDS
from tests.models.trained import EFFECT, hourly_example, small_forecaster, small_model
from tests.support import HOUR, START, assert_same_forecast, daily_cycle

VALUES = daily_cycle(300, np.random.default_rng(7))
FIRST = -(START // HOUR) % 168  # the step at which the week's phase is 0, as it is at the start of an array


@pytest.fixture
def install(models_folder):
    made = set()

    def put(saved, name=None):
        name = name or uuid.uuid4().hex
        save_model(models_folder / name, saved.description, saved.weights)
        made.add(name)
        return name

    yield put
    for name in made:
        shutil.rmtree(models_folder / name)


def fed(series):
    series.post(VALUES, first=FIRST)
    return series


def wait_for_the_catalogue():
    time.sleep(RECHECK_SECONDS + 0.1)


def listed(client):
    return {model["name"]: model for model in client.get("/v1/models").json()["models"]}


def test_a_model_is_listed_and_serves_the_series_that_choose_it(client, install, new_series):
    name = install(small_model())
    assert (listed(client)[name]["encoder"], listed(client)["default"]["encoder"]) == ("mlp", "streaming")
    series, direct = fed(new_series(model=name)), rolling_paths(small_forecaster(), VALUES, [len(VALUES)], 24)
    np.testing.assert_allclose(series.forecast()["mean"], direct[0, 0].mean(-1), atol=0.01)
    assert not np.allclose(series.forecast()["mean"], fed(new_series()).forecast()["mean"], atol=0.01)
    assert list(series.drift()["chi"]) == ["level", *(f"feature_{i}" for i in range(1, 5))]


def test_a_change_of_model_replays_the_log(install, new_series):
    name, series = install(small_model()), fed(new_series())
    by_default = series.forecast()
    assert "replayed" in series.configure(model=name)["notes"][0]
    assert_same_forecast(series.forecast(), fed(new_series(model=name)).forecast())
    series.configure(model=None)
    assert_same_forecast(series.forecast(), by_default)


def test_replaced_weights_replay_the_log(install, new_series):
    series = fed(new_series(model=(name := install(small_model()))))
    before = series.forecast()
    install(small_model("pointwise"), name)
    wait_for_the_catalogue()
    assert_same_forecast(series.forecast(), fed(new_series(model=name)).forecast())
    assert series.forecast()["mean"] != before["mean"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(shutil.rmtree, "there is no model"), (lambda folder: (folder / WEIGHTS_FILE).write_bytes(b"?"), "damaged")],
)
def test_a_missing_or_damaged_model_is_a_clear_error_and_loses_nothing(
    install, models_folder, new_series, spoil, cause
):
    series = fed(new_series(model=(name := install(small_model()))))
    before = series.forecast()
    spoil(models_folder / name)
    wait_for_the_catalogue()
    for answer in (series.forecast(status=409), series.post([100], first=FIRST + len(VALUES), status=409)):
        assert cause in str(answer)
        assert name in str(answer)
    install(small_model(), name)
    assert_same_forecast(series.forecast(), before)
    assert series.summary()["steps"] == len(VALUES)


def test_a_model_that_does_not_fit_is_refused_and_the_series_keeps_its_own(install, new_series):
    series = fed(new_series())
    assert "lacks: x00" in str(series.configure(status=409, model=install(small_model("transformer", 1, 1))))
    assert series.summary()["model"] == "default"


def test_targets_and_covariates_reach_a_trained_model(install, new_series):
    series, observed = new_series(model=install(small_model("lstm", 2, 1))), hourly_example(2, 1, 3).observations
    targets = [{"y01": second, "y00": first} for first, second in observed.values]
    series.post_at(START + HOUR * observed.steps, targets, x00=observed.covariates[:, 0])
    low, high = (series.what_if(3, x00=[x] * 3)["targets"]["y01"]["mean"] for x in (0, 1))
    np.testing.assert_allclose(np.subtract(high, low), EFFECT, atol=2.5)
