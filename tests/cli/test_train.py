"""motecast train"""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from motecast.models.errors import ModelError
from motecast.models.training.posteriors import POSTERIORS
from motecast.models.windowed.encoders import ENCODERS
from motecast.service.cli.main import app
from motecast.service.cli.train import EncoderName, PosteriorName
from motecast.service.errors import InvalidError
from motecast.service.offline import training
from motecast.service.offline.training import Standing, verdict_of
from tests.support import daily_cycle, motecast

QUICK = ("--encoder", "mlp", "--rounds", "2", "--windows", "2")


def written(folder, **columns):
    table = pd.DataFrame(columns)
    table.set_index(pd.date_range("2025-01-01", periods=len(table), freq="h", name="ds")).to_csv(folder / "table.csv")
    return folder / "table.csv"


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    return written(tmp_path, north=daily_cycle(400, rng), south=50 * daily_cycle(400, rng))


def train(file, output, *options):
    """In this process, which saves loading torch each time."""
    arguments = ["train", str(file), "--output", str(output), *QUICK, *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def losses_in(report):
    return {line[:14].strip(): float(line.split()[-2]) for line in report.splitlines()[3:7]}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_trains_names_the_winner_and_saves_a_model_that_other_commands_can_use(file, tmp_path):
    folder = tmp_path / "models" / "load"
    report = motecast("train", file, "--output", folder, *QUICK, "--posterior", "iaf").stdout
    losses = losses_in(report)
    assert set(losses) == {"trained", "static", "default", "seasonal naive"}
    assert losses["trained"] == 1 < losses["seasonal naive"]
    winner = min(losses, key=losses.get)
    assert f"The {winner} model won" in report
    assert f"--models {folder.parent}" in report
    assert set(contents(folder)) == {"model.json", "weights.safetensors"}
    assert json.loads(contents(folder)["model.json"])["backtest"]["winner"] == winner
    again = CliRunner().invoke(app, ["backtest", str(file), "--horizon=24", "--windows=2", f"--model={folder}"])
    assert f"the loss is {1 / losses['seasonal naive']:.2f} of seasonal naive's" in again.stdout


def test_the_backtest_windows_are_kept_from_training(tmp_path):
    values = daily_cycle(400, np.random.default_rng(0))
    for name, shift in (("plain", 0), ("shifted", 30)):
        train(written(tmp_path, y=values + shift * (np.arange(400) >= 400 - 48)), tmp_path / name)
    assert contents(tmp_path / "plain")["weights.safetensors"] == contents(tmp_path / "shifted")["weights.safetensors"]


def test_a_finished_model_is_replaced_only_on_request_and_only_by_a_finished_one(file, tmp_path, monkeypatch):
    train(file, folder := tmp_path / "model")
    finished = contents(folder)
    with pytest.raises(InvalidError, match="already holds a model"):
        train(file, folder)
    with monkeypatch.context() as patch:
        patch.setattr(training, "contest", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(file, folder, "--overwrite", "--window=5")
    assert finished.items() < contents(folder).items()
    assert "Resuming" in train(file, folder, "--overwrite", "--window=5").stderr
    assert json.loads(contents(folder)["model.json"])["window"] == 5


def shops(folder, **levels_by_shop):
    rng, parts = np.random.default_rng(0), []
    for name, levels in levels_by_shop.items():
        deals = rng.integers(2, size=400)
        columns = {"y": 50 + 20 * deals + rng.standard_normal(400), "deal": np.array(levels)[deals]}
        parts.append(
            pd.DataFrame({"unique_id": name, "ds": pd.date_range("2025-01-01", periods=400, freq="h")} | columns)
        )
    pd.concat(parts).to_csv(folder / "shops.csv", index=False)
    return folder / "shops.csv"


def test_a_category_is_learnt_and_its_future_reaches_the_backtest(tmp_path):
    file = shops(tmp_path, a=("none", "big"))
    report = train(file, tmp_path / "model").stdout
    assert json.loads(contents(tmp_path / "model")["model.json"])["covariates"] == ["deal=big"]
    assert losses_in(report)["seasonal naive"] > 3


def test_series_that_measure_a_category_from_different_levels_are_refused(tmp_path):
    file = shops(tmp_path, a=("none", "big"), b=("big", "top"))
    with pytest.raises(InvalidError, match="effects of 'deal' are measured from 'big'"):
        train(file, tmp_path / "model")


def test_a_folder_of_other_files_is_never_written_to(file, tmp_path):
    with pytest.raises(InvalidError, match=r"other files, such as table\.csv"):
        train(file, tmp_path, "--overwrite")


def test_too_short_a_file_leaves_no_folder(tmp_path):
    with pytest.raises(ModelError, match="too little to train on"):
        train(written(tmp_path, y=np.arange(15)), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_series_with_different_steps_are_refused(tmp_path):
    parts = [pd.DataFrame({"unique_id": f, "ds": pd.date_range("2025", periods=99, freq=f), "y": 1}) for f in "hD"]
    pd.concat(parts).to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(InvalidError, match="differ in their steps"):
        train(tmp_path / "long.csv", tmp_path / "model")


@pytest.mark.parametrize(
    ("losses", "ending"),
    [
        ({"trained": 1, "default": 1.25}, "won: its loss is 20.0% below that of the default model."),
        ({"trained": 1, "default": 1.01}, "too close behind the trained one to tell them apart."),
        ({"default": 0.9, "trained": 1}, "so keep the default."),
    ],
)
def test_the_verdict_advises_by_the_margin(losses, ending):
    assert verdict_of([Standing(name, loss, 0.8) for name, loss in losses.items()]).endswith(ending)


def test_the_command_offers_every_encoder_and_posterior():
    assert (list(EncoderName), list(PosteriorName)) == (list(ENCODERS), list(POSTERIORS))
