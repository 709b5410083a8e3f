"""Series with several targets, with the default model."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bench.models import rolling_paths
from tests.support import daily_cycle, quantiles_of


def named(values):
    return [{f"t{i:02}": value for i, value in enumerate(row)} for row in values.tolist()]


@pytest.mark.parametrize("targets", [2, 32])
def test_a_target_learns_from_the_one_that_leads_it(series, targets):
    rng = np.random.default_rng(0)
    values = np.column_stack([daily_cycle(600, rng) for _ in range(targets)])
    leader, follower = targets // 2, 0
    values[-1, leader] = daily_cycle(600, rng, noise=0)[-1] + 6
    values[1:, follower] = values[:-1, leader] + 0.5 * rng.standard_normal(599)
    series.post(named(values))
    forecast = series.forecast(1)["targets"]
    assert len(forecast) == targets
    assert forecast["t00"]["mean"][0] == pytest.approx(values[-1, leader], abs=2)
    assert np.ptp(quantiles_of(forecast["t00"])) < 0.6 * np.ptp(quantiles_of(forecast[f"t{leader:02}"]))
    assert series.drift()["chi"]["t00"][f"t{leader:02}.last_innovation"]["mean"] > 0.5


@pytest.mark.parametrize(("shared", "keep"), [(0.0, 0.0), (2.0, 0.0), (0.5, 0.9), (0.3, 1.0)])
@pytest.mark.parametrize("horizon", [1, 24])
def test_totals_across_targets_have_the_right_spread(model, shared, keep, horizon):
    rng, starts = np.random.default_rng(0), np.arange(900, 1200, 30)
    common = shared * lfilter([1], [1, -keep], rng.standard_normal(1200))
    totals = rolling_paths(model, common[:, None] + rng.standard_normal((1200, 8)), starts, horizon)[:, :, -1].sum(1)
    # An exact filter also has to estimate the common part, from eight readings a step.
    doubt = 0.0
    for _ in range(100):
        doubt = 1 / (8 + 1 / (keep**2 * doubt + shared**2 + 1e-12))
    variance = 8 + 64 * (keep ** (2 * horizon) * doubt + shared**2 * (keep ** (2 * np.arange(horizon))).sum())
    assert totals.std(1).mean().item() == pytest.approx(variance**0.5, rel=0.25)


def test_the_answer_has_each_target_their_total_and_joint_paths(series):
    shocks = np.random.default_rng(0).standard_normal(400)
    series.post(named(np.c_[50 + 3 * shocks, 20 - 3 * shocks]))
    forecast = series.forecast(3, paths=512)
    first, second = (np.array(part["paths"]) for part in forecast["targets"].values())
    assert first + second == pytest.approx(np.array(forecast["total"]["paths"]))
    assert np.ptp(quantiles_of(forecast["total"]), axis=0).max() < 0.3 * 2.563 * 3
    assert series.call("GET", "/breach", below=35, target="t01")["probability"] == 1
    assert "give one of t00, t01" in series.call("GET", "/breach", 422, below=35)["detail"]


def test_targets_may_arrive_apart_or_be_missing(series):
    series.post([{"a": 1.5, "b": 10.5}, {"a": 2.5}, {"a": 3.5, "b": None}])
    assert series.post([{"b": 11.5}], first=1)["corrected"] == 1
    assert series.history()["y"] == {"a": [1.5, 2.5, 3.5], "b": [10.5, 11.5, None]}
    assert 9 < series.forecast(1)["targets"]["b"]["quantiles"]["0.5"][0] < 14
    assert "named targets" in series.post([4], first=3)["rejected"][0]["reason"]


def test_more_than_32_targets_are_refused(series):
    series.post(named(np.zeros((2, 32))))
    assert "up to 32 targets" in series.post([{"one more": 1}], first=2, status=422)["detail"]
    assert "ask for less" in series.forecast(2000, status=413)["detail"]
