"""motecast embed, classify, anomalies, and train on a pretrained encoder."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from motecast.models.errors import ModelError
from motecast.models.folders import SHIPPED
from motecast.service.cli.main import app
from motecast.service.errors import InvalidError
from tests.cli.test_train import written
from tests.kinds import KINDS, untrained_encoder
from tests.support import daily_cycle, motecast


def run(*arguments):
    """In this process, which saves loading torch each time."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def table_in(text):
    return pd.read_csv(io.StringIO(text), index_col="unique_id")


@pytest.fixture
def fleet(tmp_path):
    """Six series of each kind, of which the first four are labelled."""
    rng = np.random.default_rng(0)
    labels = "".join(f"{kind}{i},{kind}\n" for kind in KINDS for i in range(4))
    (tmp_path / "labels.csv").write_text(f"id,label\n{labels}")
    return written(tmp_path, **{f"{kind}{i}": make(300, rng) for kind, make in KINDS.items() for i in range(6)})


def test_embed_agrees_with_the_server_guards_ids_and_skips_what_is_too_short(tmp_path, series):
    values = daily_cycle(700, np.random.default_rng(0))
    done = motecast("embed", written(tmp_path, **{"=SUM(A1)": values, "brief": np.r_[values[:9], [np.nan] * 691]}))
    series.post(values)
    assert table_in(done.stdout).index.tolist() == ["'=SUM(A1)"]
    assert np.allclose(table_in(done.stdout).iloc[0], series.call("GET", "/embedding")["embedding"], atol=1e-5)
    assert "Skipped: series 'brief': it has 9 values" in done.stderr


def test_embed_takes_another_encoder_but_not_a_forecaster(fleet, tmp_path):
    untrained_encoder(tmp_path / "encoder")
    assert table_in(run("embed", fleet, "--encoder", tmp_path / "encoder").stdout).shape == (18, 12)
    with pytest.raises(ModelError, match="holds no usable encoder"):
        run("embed", fleet, "--encoder", SHIPPED / "default")


def test_classify_reports_on_the_labelled_and_labels_the_rest(fleet, tmp_path):
    done = run("classify", fleet, "--labels", tmp_path / "labels.csv")
    assert table_in(done.stdout)["label"].to_dict() == {f"{kind}{i}": kind for kind in KINDS for i in (4, 5)}
    assert "12 labelled series in 3 classes" in done.stderr
    assert "accuracy  1.000" in done.stderr
    assert "AUROC     1.000" in done.stderr


@pytest.mark.parametrize("names", [list(KINDS), ["1", "2", "3"]])
def test_labels_may_be_a_column(fleet, tmp_path, names):
    long, named = (
        pd.read_csv(fleet).melt("ds", var_name="unique_id", value_name="y"),
        dict(zip(KINDS, names, strict=True)),
    )
    long["label"] = [named[name[:-1]] if name[-1] < "4" else "" for name in long["unique_id"]]
    long.to_csv(tmp_path / "long.csv", index=False)
    assert "accuracy  1.000" in run("classify", tmp_path / "long.csv", "--output", tmp_path / "out.csv").stdout
    found = table_in((tmp_path / "out.csv").read_text())["label"].astype(str)
    assert found.to_dict() == {f"{kind}{i}": named[kind] for kind in KINDS for i in (4, 5)}


def test_fine_tuning_on_labels_that_mean_nothing_is_not_passed_off_as_skill(tmp_path):
    rng = np.random.default_rng(0)
    file = written(tmp_path, **{f"s{i}": rng.standard_normal(20) for i in range(20)})
    (tmp_path / "labels.csv").write_text("".join(f"s{i},{i % 2}\n" for i in range(20)))
    untrained_encoder(tmp_path / "encoder")
    done = run("classify", file, "--labels", tmp_path / "labels.csv", "--fine-tune", "--encoder", tmp_path / "encoder")
    assert done.stdout.startswith("20 labelled series in 2 classes, each predicted by a fine-tuned encoder")
    assert "not clearly better than guessing" in done.stdout


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("walk0,a\nwalk1,a\n", "only the label 'a'"),
        ("walk0,a\nwalk1,a\nwalk2,b\n", "only one series has the label 'b'"),
        ("walk0,a\nwalk0,b\n", "'walk0' has two labels"),
        ("walk0,a\nwalk1;b\n", "line 2: 'walk1;b' is not of the form id,label"),
        ("", "no labels"),
        (None, "no such column.*Or give --labels"),
    ],
)
def test_unusable_labels_are_explained(fleet, tmp_path, labels, cause):
    (tmp_path / "labels.csv").write_text(labels or "")
    with pytest.raises(InvalidError, match=cause):
        run("classify", fleet, *(() if labels is None else ("--labels", tmp_path / "labels.csv")))


def test_anomalies_names_the_time_of_a_planted_spike(tmp_path):
    values = daily_cycle(400, np.random.default_rng(0))
    values[300] += 80
    file = written(tmp_path, load=values)
    scored = table_in(run("anomalies", file).stdout)
    assert np.allclose(scored["y"], values)
    assert scored.iloc[scored["score"].argmax()][["ds", "alarm"]].tolist() == ["2025-01-13 12:00:00", 1]
    with pytest.raises(InvalidError, match="20 usable values to calibrate on"):
        run("anomalies", file, "--calibration", 0.05)


def test_a_model_on_a_pretrained_encoder_is_served_without_it(tmp_path, models_folder, client, new_series):
    values, source = daily_cycle(424, np.random.default_rng(0)), models_folder / "an-encoder"
    untrained_encoder(source)
    listed = {each["name"]: each for each in client.get("/v1/models").json()["models"]}
    assert "does not forecast; build a model on it" in listed["an-encoder"]["error"]
    options = ("--encoder", source, "--fine-tune", "--rounds=1", "--windows=1", "--horizon=2")
    run("train", written(tmp_path, y=values[:400]), "--output", tmp_path / "on-encoder", *options)
    shutil.rmtree(source)
    shutil.copytree(tmp_path / "on-encoder", models_folder / "on-encoder")
    series = new_series(model="on-encoder")
    series.post(values[:400])
    assert np.abs(series.bands()[1] - values[400:]).mean() < 4
    shutil.rmtree(models_folder / "on-encoder")


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--encoder=gru"], "neither one of pointwise"), (["--encoder=mlp", "--fine-tune"], "needs a pretrained")],
)
def test_train_explains_an_encoder_that_it_cannot_use(fleet, tmp_path, options, cause):
    with pytest.raises(InvalidError, match=cause):
        run("train", fleet, "--output", tmp_path / "model", *options)
