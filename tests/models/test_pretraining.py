import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from motecast.models.errors import ModelError
from motecast.models.folders import read_model
from motecast.models.noise import DECAYS
from motecast.models.training import pretrain
from motecast.models.training.examples import draw_examples
from motecast.models.training.pretrain import Recipe, pretrain_streaming, step_correlations

CPU = torch.device("cpu")
SMALL = Recipe(steps=30, batch_size=32, width=16)


def test_examples_are_finite_and_seeded():
    examples, again = (draw_examples(np.random.default_rng(5), 10_000) for _ in range(2))
    assert all(np.isfinite(column).all() for column in (examples.origin, examples.ahead, examples.floor))
    assert np.array_equal(examples.target, again.target, equal_nan=True)
    assert examples.distance.max() > 1000


def test_step_correlations_equal_those_of_the_explicit_response():
    weights, distances = np.array([0.3, 0.1, 0.2, -0.1, 0.2, 0.1, 0.2]), np.array([1, 2, 5, 40, 300])
    response = weights @ DECAYS[:, None] ** np.arange(300)
    loadings = lfilter(response, [1], np.eye(300), axis=0)[distances - 1]
    covariance = loadings @ loadings.T
    expected = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    found = step_correlations(torch.tensor(weights)[None], torch.tensor(distances, dtype=torch.float64)[None])[0]
    assert np.triu(found.numpy()) == pytest.approx(np.triu(expected), abs=1e-6)


def test_training_lowers_the_loss(tmp_path):
    losses = []
    pretrain_streaming(Recipe(300, 64, 32), tmp_path, CPU, lambda _, loss: losses.append(loss))
    assert losses[-1] < 0.85 * losses[0]


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "STEPS_PER_ROUND", 10)

    def interrupt(done, _):
        if done > 20:
            raise KeyboardInterrupt

    pretrain_streaming(SMALL, tmp_path / "whole", CPU, lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        pretrain_streaming(SMALL, tmp_path / "broken", CPU, interrupt)
    with pytest.raises(ModelError, match="unfinished run with other"):
        pretrain_streaming(Recipe(steps=40, batch_size=32, width=16), tmp_path / "broken", CPU, interrupt)
    reports = []
    pretrain_streaming(SMALL, tmp_path / "broken", CPU, lambda done, _: reports.append(done))
    assert reports == [30]
    assert read_model(tmp_path / "broken").fingerprint == read_model(tmp_path / "whole").fingerprint
