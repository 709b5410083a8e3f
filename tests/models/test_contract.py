"""What every forecaster promises."""

from functools import partial

import numpy as np
import pytest
import torch

from bench.models import HOURLY, default_model, shape_of
from motecast.models.baselines import SeasonalNaive
from motecast.models.drift.monitored import Monitored
from motecast.models.forecaster import Future, Observations, State
from motecast.models.noise import PATHS
from tests.models.trained import small_forecaster
from tests.support import daily_cycle

LENGTH = 700

# For each case: how to make the model, its targets and its covariates.
CASES = {
    "default": (default_model, 1, 0),
    "default with covariates": (default_model, 1, 3),
    "default with targets": (default_model, 7, 1),
    "monitored": (lambda: Monitored(default_model()), 2, 1),
    "seasonal naive": (SeasonalNaive, 2, 0),
    **{
        encoder: (partial(small_forecaster, encoder, *sizes), *sizes)
        for encoder, sizes in {
            "pointwise": (3, 2),
            "mlp": (1, 0),
            "lstm": (2, 1),
            "transformer": (1, 1),
            "pretrained": (2, 1),
        }.items()
    },
}


class Case:
    def __init__(self, make, targets, covariates):
        self.model, self.targets, self.covariates = make(), targets, covariates

    def observations(self, seed):
        rng, steps = np.random.default_rng(seed), np.arange(LENGTH)
        values = np.column_stack([daily_cycle(LENGTH, rng) for _ in range(self.targets)])
        covariates = rng.standard_normal((LENGTH, self.covariates))
        values += covariates.sum(1, keepdims=True)
        for table in (values, covariates):
            table[rng.random(table.shape) < 0.03] = np.nan
        return Observations(steps, steps, values, covariates)

    def after(self, *parts, state=None):
        state = state or self.model.start(shape_of(parts[0].values, parts[0].covariates, HOURLY))
        for part in parts:
            state = self.model.update([state], [part])[0].state
        return state

    def paths(self, *states, horizon=12):
        steps = LENGTH + np.arange(horizon)
        return self.model.paths(states, [Future(steps, steps, np.ones((horizon, self.covariates)))] * len(states))


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return Case(*CASES[request.param])


def assert_close(one, other):
    assert ((one - other).abs().mean(-1) <= 0.01 * one.std(-1)).all()


def test_paths_are_finite_and_repeatable(case):
    state = case.after(case.observations(0))
    paths = case.paths(state)
    assert paths.shape == (1, case.targets, 12, PATHS)
    assert paths.dtype == torch.float64
    assert paths.isfinite().all()
    assert torch.equal(paths, case.paths(state))


def test_arguments_are_left_unchanged(case):
    observations = case.observations(0)
    state = case.after(observations.part(slice(600)))
    stored = state.buffer.tobytes(), [column.tobytes() for column in observations]
    case.after(observations.part(slice(600, None)), state=state)
    case.paths(state)
    assert stored == (state.buffer.tobytes(), [column.tobytes() for column in observations])


def test_the_state_is_all_in_its_bytes_and_never_grows(case):
    observations = case.observations(0)
    early = case.after(observations.part(slice(300)))
    restored = State(early.shape, np.frombuffer(early.buffer.tobytes()).copy())
    direct, resumed = (case.after(observations.part(slice(300, None)), state=state) for state in (early, restored))
    assert direct.buffer.tobytes() == resumed.buffer.tobytes()
    assert direct.buffer.size == early.buffer.size


def test_points_may_come_at_once_or_one_by_one(case):
    observations = case.observations(0)
    singles = [observations.part(slice(i, i + 1)) for i in range(600, LENGTH)]
    assert_close(case.paths(case.after(observations)), case.paths(case.after(observations.part(slice(600)), *singles)))


def test_a_series_is_not_affected_by_its_batch(case):
    observations = [case.observations(seed) for seed in range(3)]
    blank = case.after(observations[0].part(slice(0)))
    together = [updated.state for updated in case.model.update([blank] * 3, observations)]
    assert_close(case.paths(*together)[1], case.paths(case.after(observations[1]))[0])


def test_a_longer_horizon_extends_the_same_paths(case):
    state = case.after(case.observations(0))
    assert_close(case.paths(state, horizon=3), case.paths(state, horizon=100)[:, :, :3])
