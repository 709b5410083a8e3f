import json

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from motecast.models.contrastive.loading import load_encoder
from motecast.models.errors import ModelError
from motecast.service.cli.main import app
from motecast.service.errors import InvalidError
from tests.support import daily_cycle, motecast

SMALL = ["--steps", 3, "--batch-size", 4, "--width", 8, "--size", 8, "--depth", 2]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    hourly = pd.DataFrame({"north": daily_cycle(100, rng), "south": daily_cycle(100, rng), "new": np.nan})
    hourly.iloc[-3:, 2], hourly.iloc[20:70, 0] = 1.0, np.nan
    hourly.set_index(pd.date_range("2025-01-01", periods=100, freq="h", name="ds")).to_csv(tmp_path / "hourly.csv")
    daily = pd.DataFrame({"ds": pd.date_range("2025-01-01", periods=40), "y": rng.poisson(5, 40)})
    daily.to_csv(tmp_path / "daily.csv", index=False)
    daily[:5].to_csv(tmp_path / "short.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pretrain(*arguments):
    return CliRunner().invoke(app, ["pretrain", *map(str, arguments)], catch_exceptions=False)


def fingerprint(folder):
    return load_encoder(folder, torch.device("cpu"))[1]


def test_files_are_pooled_and_the_recorded_command_repeats_the_run(folder):
    done = motecast("pretrain", "hourly.csv", "daily.csv", "--method", "tfc", "--mixup", 0.4, "--output", "one", *SMALL)
    assert "Skipped: series 'new' has fewer than 8 values" in done.stderr
    assert "3 series: 12 samples of 100 steps" in done.stderr
    motecast(*json.loads((folder / "one" / "model.json").read_text())["command"].split()[1:])
    assert fingerprint(folder / "one") == fingerprint(folder / "DIR")


def test_without_a_file_the_series_are_synthetic_and_a_model_is_replaced_only_by_consent(folder):
    assert "synthetic" in pretrain("--method", "ts2vec", "--summarises", "--output", "out", *SMALL).stderr
    first = fingerprint(folder / "out")
    with pytest.raises(InvalidError, match="--overwrite"):
        pretrain("daily.csv", "--method", "cost", "--output", "out", *SMALL)
    pretrain("daily.csv", "--method", "cost", "--output", "out", "--overwrite", *SMALL)
    assert fingerprint(folder / "out") != first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("daily.csv short.csv --method ts2vec", "short.csv: .* fewer than 8 values"),
        ("daily.csv --method streaming", "takes no FILE"),
        ("--method streaming --loss nce", "takes no --loss"),
        ("daily.csv --method cost --summarises", "is for ts2vec"),
        ("daily.csv --method tfc --size 7", "must be even"),
        ("daily.csv --method tfc --model other", "--model does not apply"),
    ],
)
def test_bad_input_names_its_cause(folder, arguments, cause):
    with pytest.raises((InvalidError, ModelError), match=cause):
        pretrain(*arguments.split(), "--output", "out")
    assert not (folder / "out").exists()
