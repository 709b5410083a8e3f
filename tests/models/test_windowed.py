"""What a windowed forecaster makes of awkward series."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.models import rolling_paths
from bench.training import CPU, dynamic_and_static, example_of
from motecast.models.errors import ModelError
from motecast.models.forecaster import Future, Observations, Shape
from motecast.models.loading import forecaster_of
from motecast.models.training.dynaconf import Recipe
from motecast.models.windowed.encoders import HEADS, LastTokenLayer
from tests.models.trained import EFFECT, hourly_example, small_forecaster, small_model
from tests.support import daily_cycle

LENGTH = 400
TRUE_NEXT_DAY = daily_cycle(LENGTH + 24, np.random.default_rng(0), noise=0)[LENGTH:]


def paths_after(model, values):
    return rolling_paths(model, values, [len(values)], 24)[0].numpy()


def updated(model, shape, observations):
    return model.update([model.start(shape)], [observations])[0]


def paths_of(model, example, covariates):
    steps = example.observations.steps[-1] + 1 + np.arange(len(covariates))
    state = updated(model, *example[1:]).state
    return model.paths([state], [Future(steps, steps, np.array(covariates, np.float64))])[0].numpy()


@pytest.fixture
def values():
    return daily_cycle(LENGTH, np.random.default_rng(5))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e3, 1e13), (1, -500)])
def test_a_series_never_seen_is_served_in_any_units(values, scale, offset):
    paths = (paths_after(small_forecaster(), offset + scale * values)[0] - offset) / scale
    assert np.abs(paths.mean(-1) - TRUE_NEXT_DAY).mean() < 2
    assert 2.4 < paths.std(-1).mean() < 4.5


@pytest.mark.parametrize("where", [1, 200, LENGTH - 1])
def test_one_wild_value_does_no_harm(values, where):
    clean = paths_after(small_forecaster(), values)
    values[where] = 1e12
    paths = paths_after(small_forecaster(), values)
    assert np.abs(paths.mean(-1) - clean.mean(-1)).mean() < 1.5
    assert paths.std(-1).mean() < 1.3 * clean.std(-1).mean()


def test_a_wild_value_is_still_reported_as_a_surprise(values):
    values[300] = 1000
    surprises = updated(small_forecaster(), *example_of(values)[1:]).surprises[:, 0]
    assert surprises[300] > 100
    assert 0.8 < np.delete(surprises, 300)[50:].std() < 1.2


def test_a_new_level_is_followed(values):
    values[-40:] += 1e4
    assert np.abs(paths_after(small_forecaster(), values)[0].mean(-1) - 1e4 - TRUE_NEXT_DAY).mean() < 15


def test_a_trend_is_followed_far_beyond_the_training_range():
    line = 2.0 * np.arange(3024) + np.random.default_rng(0).standard_normal(3024)
    model, _ = dynamic_and_static([example_of(line[:400])], Recipe("mlp", rounds=2))
    assert np.abs(paths_after(model, line[:3000])[0].mean(-1) - line[3000:]).max() < 10


def test_a_skipped_step_is_a_missing_value(values):
    model, (_, shape, observed) = small_forecaster(), example_of(values)
    observed.values[[100, *range(200, 230), *range(395, 399)]] = np.nan
    present = Observations(*(column[~np.isnan(observed.values[:, 0])] for column in observed))
    surprises = [updated(model, shape, each).surprises for each in (observed, present)]
    np.testing.assert_allclose(surprises[0][present.steps], surprises[1], atol=0.1)


def test_a_forecast_after_a_gap_is_wider(values):
    whole = paths_after(small_forecaster(), values)[0, 0].std()
    values[-5:] = np.nan
    assert paths_after(small_forecaster(), values)[0, 0].std() > 1.5 * whole


@pytest.mark.parametrize("encoder", [("pointwise", 3, 2), ("mlp", 1, 0), ("lstm", 2, 1), ("transformer", 1, 1)])
def test_later_values_do_not_change_earlier_forecasts(encoder):
    model, (_, shape, observed) = small_forecaster(*encoder), hourly_example(*encoder[1:])
    before = updated(model, shape, observed).surprises
    observed.values[300:] += 9
    observed.covariates[301:] += 1
    after = updated(model, shape, observed).surprises
    np.testing.assert_array_equal(before[:300], after[:300])
    # A surprise of 3 deviations shows that the forecast of step 300 did not see its own value either.
    assert (np.abs(after[300] - before[300] - 3) < 1.2).all()


def test_paths_stay_non_negative_unless_the_series_is_signed(values):
    example = example_of(np.maximum(values - 100, 0))
    signed = example._replace(shape=replace(example.shape, signed=True))
    lowest = [paths_of(small_forecaster(), each, np.zeros((24, 0))).min() for each in (example, signed)]
    assert lowest[1] < lowest[0] == 0


@pytest.mark.parametrize("values", [[5.0], [0.0] * 50, [7.0] * 50, [np.nan] * 30 + [1e15, 2e15]])
def test_short_and_constant_series_get_finite_paths_near_their_values(values):
    paths = paths_after(small_forecaster(), values)
    assert np.isfinite(paths).all()
    assert np.median(paths) == pytest.approx(values[-1], rel=0.5, abs=1e-9)


def test_targets_have_independent_noise():
    paths = paths_of(small_forecaster("pointwise", 3, 2), hourly_example(3, 2), np.zeros((1, 2)))
    assert np.abs(np.corrcoef(paths[:, 0]) - np.eye(3)).max() < 0.2


def test_a_known_future_moves_the_forecast_and_an_unknown_one_is_the_usual():
    model, example = small_forecaster("lstm", 2, 1), hourly_example(2, 1, seed=3)
    usual, raised, unknown = (paths_of(model, example, [[x]] * 6).mean() for x in (0, 1, np.nan))
    assert raised - usual == pytest.approx(EFFECT, abs=2)
    assert unknown == pytest.approx(usual, abs=2)


def test_a_past_only_covariate_leads_its_target_but_is_not_read_early():
    rng = np.random.default_rng(0)
    signal = rng.standard_normal(500)
    example = example_of(5 * np.roll(signal, 1) + 2 * signal + 0.1 * rng.standard_normal(500), (), signal[:, None])
    example = example._replace(shape=replace(example.shape, past_only=("x00",)))
    model, _ = dynamic_and_static([example], Recipe("pointwise", window=2, rounds=10))
    paths = paths_of(model, example, [[np.nan]])
    assert paths.mean() == pytest.approx(5 * signal[-1], abs=0.7)
    assert paths.std() == pytest.approx(2, abs=0.5)


def test_covariates_are_matched_by_name():
    saved, example = small_model("pointwise", 3, 2), hourly_example(3, 2)
    model = forecaster_of(replace(saved, description=saved.description | {"covariates": ["deal=big", "x"]}), CPU)
    x, other = example.observations.covariates.T

    def paths(*baselines, **columns):
        observed = example.observations._replace(covariates=np.column_stack(list(columns.values())))
        named = example._replace(
            shape=replace(example.shape, covariates=tuple(columns), baselines=baselines), observations=observed
        )
        return paths_of(model, named, observed.covariates[:3])

    np.testing.assert_array_equal(paths(**{"deal=big": 0 * x, "x": x}), paths("deal=none", x=x, extra=other))
    np.testing.assert_array_equal(paths(**{"deal=big": 0 * x + 1, "x": x}), paths("deal=big", x=x))
    with pytest.raises(ModelError, match="lacks: deal"):
        paths(x=x)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (Shape(targets=("",), covariates=("x00",)), "the targets y00, y01, and the series has a single target"),
        (Shape(targets=("a", "b"), covariates=("x00",)), "the series has the targets a, b"),
        (Shape(targets=("y00", "y01")), "lacks: x00"),
    ],
)
def test_a_series_that_does_not_fit_is_refused(shape, cause):
    with pytest.raises(ModelError, match=cause):
        small_forecaster("lstm", 2, 1).start(shape)


@pytest.mark.parametrize("change", [{"window": 7}, {"persistence": []}, {"encoder": "lstm"}, {"memory": 0}])
def test_a_description_that_contradicts_the_weights_is_refused(change):
    with pytest.raises(ModelError, match="does not fit its weights"):
        forecaster_of(replace(small_model(), description=small_model().description | change), CPU)


def test_the_last_token_layer_equals_the_end_of_a_whole_layer():
    torch.manual_seed(0)
    layer = LastTokenLayer(8, HEADS, 16, 0.0, batch_first=True, norm_first=True)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    tokens = torch.randn(3, 5, 8)
    assert torch.allclose(layer(tokens), torch.nn.TransformerEncoderLayer.forward(layer, tokens)[:, -1], atol=1e-5)


def test_a_batch_rolls_out_the_same_in_parts(monkeypatch):
    model, examples = small_forecaster(), [hourly_example(seed=seed) for seed in range(3)]
    states = [updated(model, example.shape, example.observations).state for example in examples]
    futures = [Future(steps, steps, np.zeros((4, 0))) for steps in LENGTH + np.arange(12).reshape(3, 4)]
    whole = model.paths(states, futures)
    monkeypatch.setattr(model.network, "windows_per_call", lambda: 2 * whole.shape[-1])
    assert torch.allclose(model.paths(states, futures), whole, atol=1e-3)
