import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support import daily_cycle, motecast, quantiles_of

COLUMNS = ["unique_id", "cutoff", "ds", "mean", *(f"0.{digit}" for digit in range(1, 10))]


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"north": daily_cycle(400, rng), "00123": daily_cycle(400, rng) - 200})
    table.iloc[:30, 1] = table.iloc[[200, 375], 0] = np.nan
    return table.set_index(pd.date_range("2025-01-01", periods=400, freq="h", name="ds"))


@pytest.fixture(scope="module")
def wide_file(wide, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "wide.csv"
    wide.to_csv(path)
    return path


def table_of(text):
    return pd.read_csv(io.StringIO(text), dtype={"unique_id": str})


def assert_equals_the_servers(rows, series):
    served = quantiles_of(series.forecast(len(rows))).T
    assert np.abs(rows[COLUMNS[4:]].to_numpy() - served).max() < 0.01 * np.ptp(served, axis=1).min()


def test_forecast_equals_the_servers_from_wide_and_long_files(wide, wide_file, tmp_path, series):
    from_wide = table_of(motecast("forecast", wide_file, "--horizon", 6, "--plot", tmp_path / "fan.png").stdout)
    assert list(from_wide.columns) == COLUMNS
    assert from_wide.iloc[6, :3].tolist() == ["00123", "2025-01-17 15:00:00", "2025-01-17 16:00:00"]
    assert (tmp_path / "fan.png").read_bytes().startswith(b"\x89PNG")
    series.post(wide["north"].to_numpy())
    assert_equals_the_servers(from_wide[:6], series)

    long = wide.reset_index(names="when").melt("when", var_name="shop", value_name="sold").dropna()
    long.to_csv(tmp_path / "long.csv", index=False)
    names = ["--id-column", "shop", "--time-column", "when", "--value-column", "sold"]
    from_long = table_of(motecast("forecast", tmp_path / "long.csv", "--horizon", 6, *names).stdout)
    pd.testing.assert_frame_equal(from_long, from_wide, rtol=1e-3)


def test_backtest_windows_see_only_their_past_and_are_scored(wide, wide_file, tmp_path, series):
    options = ["--horizon", 24, "--windows", 3, "--stride", 10, "--output", tmp_path / "out.csv"]
    report = motecast("backtest", wide_file, *options).stdout
    rows = table_of((tmp_path / "out.csv").read_text()).query("unique_id == 'north'")
    assert rows["cutoff"].unique().tolist() == [str(wide.index[row]) for row in (355, 365, 375)]
    series.post(wide["north"].to_numpy()[:376])
    assert_equals_the_servers(rows[-24:], series)

    levels = np.arange(1, 10) / 10
    errors = wide["north"][pd.to_datetime(rows["ds"])].to_numpy()[:, None] - rows[COLUMNS[4:]].to_numpy()
    loss = 2 * np.nanmean(np.maximum(levels * errors, (levels - 1) * errors))
    _, ours, naive, _ = next(line for line in report.splitlines() if line.startswith("north")).split()
    assert float(ours) == pytest.approx(loss, rel=1e-3)
    assert float(ours) < float(naive)


def test_faults_end_in_a_message(wide_file, tmp_path):
    assert "1 to 4096" in motecast("forecast", wide_file, "--horizon", 0, status=1).stderr
    assert "--timezone" in motecast("forecast", wide_file, "--horizon", 1, "--timezone", "Nowhere", status=1).stderr
    assert "two more than" in motecast("backtest", wide_file, "--horizon", 400, status=1).stderr
    assert (
        "is the input file" in motecast("forecast", wide_file, "--horizon", 1, "--output", wide_file, status=1).stderr
    )


def test_a_pretrained_model_can_forecast(wide_file, tmp_path):
    motecast(
        "pretrain", "--method", "streaming", "--output", tmp_path, "--steps", 20, "--batch-size", 16, "--width", 16
    )
    assert "--steps 20" in json.loads((tmp_path / "model.json").read_text())["command"]
    forecast = table_of(motecast("forecast", wide_file, "--horizon", 2, "--model", tmp_path).stdout)
    assert 50 < forecast["0.5"][0] < 150


def test_help_loads_neither_torch_nor_numba():
    script = "import sys, motecast.service.cli.main; print({'torch', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
