"""The compact forms that a state is kept in, against plain Python."""

import statistics

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from motecast.models.forecaster import Observations, Shape
from motecast.models.narrow import narrow, widen
from motecast.models.ranks import median
from motecast.models.streaming import history
from motecast.models.streaming.dense import Dense
from motecast.models.streaming.featureless import window_of
from motecast.models.streaming.knots import KNOTS, one_value_at, score_of, value_at
from motecast.models.streaming.memory import layout_of, memory_of

quickly = settings(max_examples=100, derandomize=True, deadline=None)


@quickly
@given(st.floats(-1e200, 1e200, allow_subnormal=False))
def test_a_narrow_number_keeps_six_digits_at_any_size(value):
    assert abs(widen(np.uint32(narrow(value))) - value) <= 5e-7 * abs(value)


@quickly
@given(st.lists(st.integers(-3, 3), min_size=1, max_size=12))
def test_the_median_by_counting(values):
    assert median(np.array(values, np.float64), len(values)) == statistics.median(values)


@quickly
@given(st.lists(st.sampled_from([1, 1, 1, 2, 5, 40, 0, -2, -30]), min_size=1, max_size=40))
def test_the_history_holds_the_newest_clocks_through_gaps_and_clock_changes(moves):
    kept, record, tables, told, clock = 16, np.zeros(1, history.HISTORY)[0], np.zeros(16, np.uint32), {}, 100
    for value, move in enumerate([0, *moves]):
        clock = max(clock + move, 100)
        history.remember(record, tables, kept, clock, float(value))
        told[clock] = value
    newest = max(told)
    for clock in range(newest - 30, newest + 3):
        expected = told.get(clock, np.nan) if clock > newest - kept else np.nan
        assert history.departure_at(record, tables, kept, clock) == pytest.approx(expected, nan_ok=True)


def test_the_history_keeps_its_precision_far_from_where_the_series_began(model):
    steps, shape = np.arange(6000), Shape((24,))
    values = np.random.default_rng(0).standard_normal(6000) + 1e9 * (steps >= 100)
    (updated,) = model.update([model.start(shape)], [Observations(steps, steps, values[:, None], np.zeros((6000, 0)))])
    layout = layout_of(shape, True)
    memory = memory_of(updated.state.buffer, layout)
    held = window_of(memory.sketches[0], memory.tables[0], layout.geometry["kept"][0])
    assert held == pytest.approx(values[::-1][: len(held)], abs=1e-3, rel=0)


def test_kernels_and_torch_read_quantiles_alike():
    quantiles = np.random.default_rng(0).exponential(size=KNOTS).cumsum().astype(np.float32)
    scores = np.linspace(-4, 4, 41, dtype=np.float32)
    values = value_at(torch.from_numpy(quantiles), torch.from_numpy(scores)).numpy()
    assert [one_value_at(quantiles, float(score)) for score in scores] == pytest.approx(values, abs=1e-4)
    assert [score_of(quantiles, float(value)) for value in values] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 5), (200, 5), (30, 24, 5)])
def test_a_dense_layer_is_linear_at_any_size(shape):
    layer, rows = Dense(5, 3), torch.randn(shape, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        torch.testing.assert_close(layer(rows), rows @ layer.weight.T + layer.bias)
