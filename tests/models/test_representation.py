"""Embeddings, classes and anomaly scores, on arrays."""

import numpy as np
import pytest
import torch
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit

from bench.models import rolling_paths
from bench.training import CPU, dynamic_and_static, train
from motecast.models.contrastive.loading import load_encoder
from motecast.models.errors import ModelError
from motecast.models.representation.anomalies import find_anomalies, muted, relative_scores
from motecast.models.representation.classifier import Classifier, Probe, folds_of
from motecast.models.representation.embedding import embeddings, recent_stretch
from motecast.models.representation.scores import accuracy_with_interval, auroc, mean_auroc
from motecast.models.representation.stationarity import differenced, is_stationary
from motecast.models.training.dynaconf import Recipe, Training
from tests.kinds import KINDS, cosine, untrained_encoder
from tests.models.trained import hourly_example
from tests.support import daily_cycle


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(None, CPU)[0]


def stretch_of(encoder, values, steps=None):
    steps = np.arange(len(values)) if steps is None else steps
    return recent_stretch(encoder, steps, np.reshape(values, (len(values), -1)), 512)


def anomalies_of(encoder, values, steps=None):
    steps = np.arange(len(values)) if steps is None else steps
    return find_anomalies(encoder, steps, values[:, None], window=48, calibration=0.5, delay=3)


def test_an_embedding_ignores_units_old_history_and_its_company(encoder):
    rng = np.random.default_rng(0)
    values, walk = daily_cycle(512, rng), KINDS["walk"](512, rng)
    (alone,) = embeddings(encoder, [stretch_of(encoder, values)])
    others = [walk[:99], 1e12 + 1e6 * values, walk, np.concatenate([walk, values])]
    found = embeddings(encoder, [stretch_of(encoder, each) for each in others])
    assert np.allclose(found[[1, 3]], alone, atol=1e-4)
    assert np.allclose(np.linalg.norm(found, axis=1), 1)
    assert cosine(found[2], alone) < 0.9


def test_absent_steps_are_missing_values_and_empty_targets_are_left_out(encoder):
    values = daily_cycle(200, np.random.default_rng(0))
    steps = np.r_[0:50, 70:190]
    holed = np.where(np.isin(np.arange(200), steps), values, np.nan)
    expected = stretch_of(encoder, values[steps], steps - 10**9)
    assert expected.shape == (190, 1)
    assert expected.isnan().sum() == 20
    torch.testing.assert_close(stretch_of(encoder, np.column_stack([holed, np.nan * holed])), expected, equal_nan=True)
    with pytest.raises(ModelError, match="it has 0 values"):
        stretch_of(encoder, np.full(30, np.nan))


def test_an_encoder_of_several_channels_needs_as_many_targets(tmp_path):
    encoder, values = untrained_encoder(tmp_path, channels=2), np.random.default_rng(0).random((40, 3))
    assert embeddings(encoder, [stretch_of(encoder, values[:, :2])]).shape == (1, 12)
    with pytest.raises(ModelError, match="reads 2 targets together, and the series has 3"):
        stretch_of(encoder, values)


def test_auroc_counts_the_pairs_that_are_in_order():
    assert auroc(np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True])) == 0.75
    rng = np.random.default_rng(0)
    scores, classes = rng.integers(5, size=(40, 3)).astype(float), np.arange(40) % 3
    pairs = [np.sign(scores[classes == c, c][:, None] - scores[classes != c, c]).mean() / 2 + 0.5 for c in range(3)]
    assert mean_auroc(scores, classes) == pytest.approx(np.mean(pairs))


def test_the_interval_of_accuracy_is_wilsons():
    found = accuracy_with_interval(np.eye(2)[[0] * 8 + [1] * 2], np.zeros(10, int))
    assert found == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)


def test_the_probe_finds_the_most_probable_weights():
    """For two points at ±x, the classes' weights are ±w, where w = 2x·σ(−2wx)."""
    x = 1 / 1.1
    weight = brentq(lambda w: w - 2 * x * expit(-2 * w * x), 0, 9)
    logits = Probe.fitted(np.array([[4.0], [6.0]]), np.array([0, 1])).logits(torch.tensor([[6.0]]))
    assert logits[0].tolist() == pytest.approx([-weight * x, weight * x], abs=1e-3)


def test_no_fold_holds_a_whole_class():
    classes = np.repeat([0, 1, 2], [2, 2, 11])
    for seed in range(10):
        folds = folds_of(classes, seed)
        assert all(set(classes[folds != fold]) == {0, 1, 2} for fold in range(5))


def test_labels_that_mean_nothing_are_learnt_by_heart_but_score_at_chance(encoder):
    rng, everyone = np.random.default_rng(0), np.arange(60)
    stretches, classes = [stretch_of(encoder, rng.standard_normal(32)) for _ in everyone], everyone % 2
    classifier = Classifier(encoder, stretches, embeddings(encoder, stretches).astype(float), fine_tune=False, seed=0)
    assert mean_auroc(classifier.predict(everyone, classes, everyone), classes) > 0.85
    assert mean_auroc(classifier.cross_validated(everyone, classes, lambda _: None), classes) < 0.7


def test_fine_tuning_learns_on_a_copy_and_leaves_the_encoder_alone(encoder):
    rng, classes = np.random.default_rng(0), np.arange(160) % 2
    stretches = [stretch_of(encoder, lfilter([1], [1, 0, 0, -0.6 * each], rng.standard_normal(48))) for each in classes]
    vectors, taught, asked = embeddings(encoder, stretches).astype(float), np.arange(60), np.arange(60, 160)
    probed, tuned = (
        Classifier(encoder, stretches, vectors, fine_tune=fine_tune, seed=0).predict(taught, classes[taught], asked)
        for fine_tune in (False, True)
    )
    assert np.abs(tuned - probed).max() > 0.1
    assert mean_auroc(tuned, classes[asked]) > 0.8
    assert np.array_equal(embeddings(encoder, stretches), vectors)


def test_the_unit_root_test_errs_one_time_in_twenty_and_has_power():
    noise = np.random.default_rng(0).standard_normal((1000, 250))
    assert np.mean([is_stationary(walk) for walk in noise.cumsum(1)]) == pytest.approx(0.05, abs=0.02)
    assert all(is_stationary(each) for each in lfilter([1], [1, -0.5], noise[:50]))
    assert np.allclose(differenced(noise[0].cumsum(), 250)[1:], noise[0, 1:])


def test_scores_and_muting_follow_their_definitions():
    scores = relative_scores(np.array([2.0] * 21 + [23, 6]))
    assert np.isnan(scores[:21]).all()
    assert scores[21:].tolist() == [10.5, 1.0]
    assert muted(np.ones(5, bool), np.array([0, 1, 3, 4, 6]), 3).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(("kind", "size"), [("cycle", 60), ("walk", 12)])
def test_planted_anomalies_raise_alarms_and_little_else_does(encoder, kind, size):
    values, planted = KINDS[kind](800, np.random.default_rng(0)), [500, 610, 730]
    values[planted] += [size, -size, size]
    values[550:555] = np.nan
    scores, alarms = anomalies_of(encoder, values)
    assert alarms[planted].all()
    assert alarms.sum() - len(planted) < 0.01 * len(values)
    assert np.isnan(scores[550:555]).all()


def test_a_score_never_sees_a_later_value(encoder):
    values = KINDS["walk"](300, np.random.default_rng(0))
    before, after = (anomalies_of(encoder, each).scores for each in (values, values + 50 * (np.arange(300) >= 200)))
    assert np.allclose(before[:200], after[:200], equal_nan=True)
    assert after[200] > before[200] + 1


@pytest.mark.parametrize("slope", [0, 1])
def test_a_straight_line_raises_no_alarm(encoder, slope):
    assert not anomalies_of(encoder, 7.0 + slope * np.arange(400)).alarms.any()


def test_a_flat_series_with_a_vast_gap_alarms_only_where_it_moves(encoder):
    values, steps = np.full(400, 7.0), np.arange(400) + 10**12 * (np.arange(400) >= 100)
    values[350] = 9
    assert np.flatnonzero(anomalies_of(encoder, values, steps).alarms)[0] == 350


@pytest.mark.parametrize("method", ["cost", "tfc"])
def test_a_forecaster_on_the_other_methods_is_fine_tuned_and_repeatable(tmp_path, method):
    untrained_encoder(tmp_path, method=method)
    recipe = Recipe("pretrained", window=6, width=8, rounds=1, pretrained=tmp_path, fine_tune=True)
    model, values = dynamic_and_static([hourly_example()], recipe)[0], daily_cycle(203, np.random.default_rng(1))
    paths, again = (rolling_paths(model, values, [200], 3) for _ in range(2))
    assert torch.equal(paths, again)
    assert np.abs(paths[0, 0].mean(1).numpy() - values[200:]).max() < 12


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_forecaster_starts_from_the_pretrained_weights_and_moves_them_only_if_asked(tmp_path, fine_tune):
    source = untrained_encoder(tmp_path, seed=5).state_dict()
    recipe = Recipe("pretrained", window=6, width=8, rounds=1, pretrained=tmp_path, fine_tune=fine_tune)
    weights = train([hourly_example()], recipe).dynamic.weights
    moved = max((weights[f"network.encoder.backbone.{name}"] - value).abs().max() for name, value in source.items())
    assert 0 < moved < 0.05 if fine_tune else moved == 0


def test_an_unfinished_run_does_not_go_on_with_another_encoder(tmp_path):
    untrained_encoder(tmp_path / "encoder")
    recipe = Recipe("pretrained", window=6, width=8, rounds=1, pretrained=tmp_path / "encoder", fine_tune=True)
    Training([hourly_example()], recipe, tmp_path, CPU).run()
    assert Training([hourly_example()], recipe, tmp_path, CPU).is_resumed
    untrained_encoder(tmp_path / "encoder", seed=1)
    with pytest.raises(ModelError, match="other data or options"):
        Training([hourly_example()], recipe, tmp_path, CPU)
