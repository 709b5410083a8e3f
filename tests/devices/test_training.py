"""Every training loop runs on a GPU, follows the CPU's, and goes on there from a checkpoint of either device."""

from contextlib import suppress

import numpy as np
import pytest
import torch

from motecast.models.contrastive.loading import load_encoder, standardised
from motecast.models.contrastive.pool import Pool
from motecast.models.contrastive.recipe import Recipe as ContrastiveRecipe
from motecast.models.contrastive.training import Pretraining
from motecast.models.devices import CPU
from motecast.models.folders import read_model, save_model
from motecast.models.loading import forecaster_of
from motecast.models.representation import classifier
from motecast.models.representation.embedding import embeddings
from motecast.models.training import pretrain, stages
from motecast.models.training.checkpoints import CHECKPOINT_FILE
from motecast.models.training.dynaconf import Recipe, Training
from tests.models.trained import hourly_example
from tests.support import daily_cycle


def test_streaming_pretraining(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "STEPS_PER_ROUND", 1)
    recipe, here, there = pretrain.Recipe(steps=3, batch_size=16, width=8), {}, {}
    pretrain.pretrain_streaming(recipe, tmp_path / "here", CPU, here.__setitem__)

    def report_one_step(done, loss):
        if (tmp_path / CHECKPOINT_FILE).exists():
            raise InterruptedError
        there[done] = loss

    with pytest.raises(InterruptedError):
        pretrain.pretrain_streaming(recipe, tmp_path, gpu, report_one_step)
    pretrain.pretrain_streaming(recipe, tmp_path, gpu, there.__setitem__)
    assert there == pytest.approx(here, rel=0.02)
    weights = [read_model(folder).weights["choose.weight"] for folder in (tmp_path / "here", tmp_path)]
    assert torch.cosine_similarity(*(each.flatten() for each in weights), dim=0) > 0.9  # it starts at zero


@pytest.mark.parametrize(
    ("encoder", "options"),
    [
        ("pointwise", {"posterior": "iaf"}),
        ("mlp", {"reweight": True}),
        ("lstm", {}),
        ("transformer", {}),
        ("pretrained", {"fine_tune": True}),
    ],
)
def test_dynaconf(encoder, options, gpu, tmp_path, monkeypatch):
    fit = stages._Stage.fit_network
    monkeypatch.setattr(stages._Stage, "fit_network", lambda self, seen, chi, _, rng: fit(self, seen, chi, 1, rng))
    monkeypatch.setattr(stages, "TURN", 1)
    monkeypatch.setattr(stages, "BATCH", 16)
    recipe = Recipe(encoder, window=4, width=8, rounds=1, **options)
    examples = [hourly_example(1, 1, length=300)]

    def interrupt(_):
        raise InterruptedError

    here = Training(examples, recipe, tmp_path / "here", CPU).run().dynamic
    with pytest.raises(InterruptedError):
        Training(examples, recipe, tmp_path, gpu).run(interrupt)
    resumed = Training(examples, recipe, tmp_path, gpu)
    there = resumed.run().dynamic
    assert resumed.is_resumed
    assert all(weight.is_cuda for weight in there.weights.values())
    scores = [saved.description["training"]["validation_crps"] for saved in (here, there)]
    assert scores[1] == pytest.approx(scores[0], rel=0.02)
    save_model(tmp_path, there.description, there.weights)
    assert forecaster_of(read_model(tmp_path), CPU).design == forecaster_of(there, gpu).design


@pytest.mark.parametrize(
    ("method", "loss", "summarises"),
    [
        ("ts2vec", "infonce", True),
        ("ts2vec", "moco", False),
        ("cost", "moco", False),
        ("cost", "triplet", False),
        ("tfc", "nce", False),
    ],
)
def test_contrastive_pretraining(method, loss, summarises, gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("motecast.models.contrastive.training.SECONDS_BETWEEN_CHECKPOINTS", 0)
    # Each device has its own generator, so with dropout the losses would differ.
    monkeypatch.setattr("motecast.models.contrastive.objectives.DROPOUT", 0.0)
    rng, here, there = np.random.default_rng(0), {}, {}
    pool = Pool([[standardised(daily_cycle(40, rng)[:, None]) for _ in range(4)]])
    recipe = ContrastiveRecipe(method, loss, 4, window=16, size=8, width=4, depth=1, steps=3, summarises=summarises)
    Pretraining(recipe, pool, tmp_path / "here", CPU).run(here.__setitem__)

    def report_one_step(done, loss):
        there[done] = loss
        raise InterruptedError

    for device in (gpu, CPU, gpu):
        with suppress(InterruptedError):
            (run := Pretraining(recipe, pool, tmp_path, device)).run(report_one_step)
    assert np.cumsum(list(there.values())) / [1, 2, 3] == pytest.approx(list(here.values()), rel=0.02)
    run.save("")
    assert load_encoder(tmp_path, CPU)[0].method == method


def test_fine_tuning_a_classifier(gpu, monkeypatch):
    monkeypatch.setattr(classifier, "TUNING_STEPS", 2)
    rng, taught = np.random.default_rng(0), np.arange(4)
    stretches = [torch.from_numpy(standardised(daily_cycle(32, rng, 1 + i % 2 * 30)[:, None])) for i in range(6)]

    def predicted_on(device):
        encoder = load_encoder(None, device)[0]
        vectors = embeddings(encoder, stretches).astype(np.float64)
        tuned = classifier.Classifier(encoder, stretches, vectors, fine_tune=True, seed=0)
        return tuned.predict(taught, taught % 2, np.array([4, 5]))

    assert predicted_on(gpu) == pytest.approx(predicted_on(CPU), abs=0.02)
