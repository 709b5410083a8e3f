import numpy as np
import pytest
import torch

from motecast.models.contrastive import augmentations as augment
from motecast.models.contrastive import training
from motecast.models.contrastive.loading import load_encoder, standardised
from motecast.models.contrastive.losses import LOSSES
from motecast.models.contrastive.pool import Pool, Sample, windows_of
from motecast.models.contrastive.recipe import recipe_for
from motecast.models.contrastive.training import Pretraining
from motecast.models.errors import ModelError

CPU = torch.device("cpu")
SMALL = {"batch_size": 8, "window": 24, "size": 16, "width": 8, "depth": 2}
KINDS = [{"method": "ts2vec"}, {"method": "ts2vec", "summarises": True}, {"method": "cost"}, {"method": "tfc"}]


def waves(seed):
    rng = np.random.default_rng(seed)
    return [standardised(np.sin(np.arange(rng.integers(15, 60)) * rng.uniform(0.1, 3))[:, None]) for _ in range(20)]


def levels(value, count):
    return [np.full((30, 1), value, np.float32)] * count


def pretraining(folder, method, seeds=(0, 1), **choices):
    pool = Pool([waves(seed) for seed in seeds])
    return Pretraining(recipe_for(method, pool, **SMALL | choices), pool, folder, CPU)


def interrupt(done, loss):
    if done == 3:
        raise KeyboardInterrupt


@pytest.mark.parametrize("kind", KINDS)
def test_training_lowers_the_loss(kind, tmp_path):
    def loss_on_other_series():
        rng = np.random.default_rng(0)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return sum(run.objective.loss(Pool([waves(2)]).samples(rng, 8, 0), rng).item() for _ in range(10))

    run = pretraining(tmp_path, **kind, steps=100, loss="infonce", width=32, size=32)
    before = loss_on_other_series()
    run.run()
    assert loss_on_other_series() < 0.95 * before


@pytest.mark.parametrize("kind", KINDS)
def test_each_loss_trains_another_encoder(kind, tmp_path):
    x = torch.from_numpy(waves(2)[0])[None]
    features = [pretraining(tmp_path, **kind, steps=2, loss=loss).run().embed(x)[0] for loss in LOSSES]
    assert torch.stack(features).isfinite().all()
    assert len({tuple(feature.tolist()) for feature in features}) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupted_run_ends_with_the_same_weights(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    choices, global_state = kind | {"steps": 6, "loss": "moco"}, torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        pretraining(tmp_path / "broken", **choices).run(interrupt)
    with pytest.raises(ModelError, match="other data or options"):
        pretraining(tmp_path / "broken", **choices, seeds=(0, 2))
    for name, done in (("broken", 3), ("whole", 0)):
        run = pretraining(tmp_path / name, **choices)
        assert run.done == done
        run.run()
        run.save("a command")
        assert not run.checkpoint.path.exists()
    assert load_encoder(tmp_path / "broken", CPU)[1] == load_encoder(tmp_path / "whole", CPU)[1]
    assert torch.equal(torch.get_rng_state(), global_state)


def test_ts2vec_ends_with_the_mean_of_its_weights(tmp_path):
    run = pretraining(tmp_path, "ts2vec", steps=4)
    weight = run.objective.encoder.backbone.project.weight
    seen = [weight.clone()]
    encoder = run.run(lambda *_: seen.append(weight.clone()))
    torch.testing.assert_close(encoder.backbone.project.weight, torch.stack(seen).mean(0))


@pytest.mark.parametrize("sets", [1, 2, 4])
def test_the_samples_seen_equal_the_budget_whatever_is_pooled(sets, tmp_path, monkeypatch):
    run, seen = pretraining(tmp_path, "tfc", seeds=range(sets), steps=3, mixup=0.2), []
    loss = run.objective.loss
    monkeypatch.setattr(run.objective, "loss", lambda samples, rng: seen.extend(samples) or loss(samples, rng))
    run.run()
    assert len(seen) == run.recipe.samples == 24


def test_data_sets_are_drawn_alike_and_mixed_only_with_others():
    pool, rng = Pool([levels(0, 1), levels(1, 500), levels(2, 20)]), np.random.default_rng(0)
    samples = pool.samples(rng, 3000, mixup=0.2)
    own, other, share = np.array([(s.series[0, 0], s.partner[0, 0], s.share) for s in samples]).T
    np.testing.assert_allclose(np.bincount(own.astype(int)), 1000, atol=100)
    assert (own != other).all()
    assert share.var() == pytest.approx(1 / (4 * 1.4), abs=0.01)  # of Beta(0.2, 0.2)
    np.testing.assert_allclose(windows_of(samples, rng, 10)[:, 3, 0], share * own + (1 - share) * other, atol=1e-6)


def test_a_share_of_one_is_no_mixup_and_a_short_series_is_padded():
    series, partner = waves(0)[:2]
    window = windows_of([Sample(series, partner, 1.0)], np.random.default_rng(0), len(series) + 2)[0]
    np.testing.assert_array_equal(window, np.vstack([[[np.nan]] * 2, series]))


def test_no_series_is_its_own_negative_while_there_are_others():
    samples = Pool([waves(0)]).samples(np.random.default_rng(0), 20, mixup=0)
    assert len({sample.series.tobytes() for sample in samples}) == 20


def test_unusable_pools_are_refused():
    with pytest.raises(ModelError, match="at least 8 values"):
        Pool([waves(0), levels(np.nan, 3)])
    with pytest.raises(ModelError, match="same number of channels"):
        Pool([waves(0), [np.ones((20, 2), np.float32)]])


def test_crops_overlap_where_they_say():
    rng, x = np.random.default_rng(0), torch.arange(12.0).expand(4, 12)[..., None]
    for _ in range(100):
        left, right, overlap = augment.overlapping_crops(x, rng)
        assert overlap >= 2
        assert torch.equal(left[:, -overlap:], right[:, :overlap])
        assert (torch.cat([left, right[:, overlap:]], 1).diff(dim=1) == 1).all()


def test_augmentations_have_their_stated_sizes():
    rng, ones = np.random.default_rng(0), torch.ones(2000, 20, 1)
    assert augment.jittered(ones, rng).std(1).mean() == pytest.approx(0.5, abs=0.03)
    for changed in (augment.scaled(ones, rng), augment.shifted(ones, rng)):
        assert (changed == changed[:, :1]).all()
        assert (changed.mean(), changed.std()) == pytest.approx((1, 0.5), abs=0.04)
    assert augment.masked(ones, rng).mean() == pytest.approx(0.9, abs=0.01)
    gains = augment.boosted(4 * ones, rng) - 4
    assert ((gains > 0).float().mean(), gains.max()) == pytest.approx((0.1, 0.4), abs=0.01)
    shuffled = augment.permuted(ones.cumsum(1), rng)
    assert torch.equal(shuffled.sort(1).values, ones.cumsum(1))
    assert (shuffled.diff(dim=1) != 1).sum(1).max() == 4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", ["infonce", "moco"])
def test_a_step_stays_on_the_encoders_device(kind, loss, tmp_path):
    run, rng = pretraining(tmp_path, **kind, loss=loss), np.random.default_rng(0)
    assert run.objective.to("meta").loss(run.pool.samples(rng, 4, 0.2), rng).is_meta
