"""The open suites of real series: posting them to a server, backtesting them, and scoring both."""

import importlib.util
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import pandas as pd

from bench.models import DECILES, rolling_paths
from bench.report import shared_folder
from bench.servers import MOTECAST
from motecast.models.forecaster import Forecaster
from motecast.models.summary import summarise
from motecast.service.timeline.step import Step

_spec = importlib.util.spec_from_file_location("score", shared_folder() / "score.py")
scorer = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(scorer)


class Task(NamedTuple):
    name: str
    path: Path
    settings: dict
    table: pd.DataFrame  # of targets
    starts: list[int]
    peers: dict[str, float]

    @property
    def cycles(self) -> tuple[int, ...]:
        return Step.parse(self.settings["freq"]).cycles

    def covariates_of(self, target: str) -> pd.DataFrame:
        """The columns `target:name`, by name."""
        table = pd.read_csv(self.path, index_col="ds", parse_dates=True)
        return table.loc[:, table.columns.str.startswith(f"{target}:")].rename(columns=lambda c: c.partition(":")[2])

    def score(self, quantiles: np.ndarray) -> tuple[float, float]:
        """Loss and 80% coverage of quantiles [series, window, step, decile]."""
        return scorer.score(self.settings, self.table, self.starts, quantiles)


def tasks_of(suite: str) -> list[Task]:
    folder = shared_folder() / "data" / suite
    peers = pd.DataFrame(json.loads((folder / "peers.json").read_text())["loss"])
    return [
        Task(name, folder / f"{name}.csv", *scorer.load(folder, name), dict(peers.loc[name])) for name in peers.index
    ]


def over_http(client: httpx.Client, task: Task) -> tuple[np.ndarray, float, float]:
    """Post each series up to each window and forecast it. Returns the deciles, how often the 98% interval held, and
    how often the 80% interval of the window's total did."""
    horizon, quantiles, held, totals_held = task.settings["horizon"], [], [], []
    times = task.table.index.strftime("%Y-%m-%dT%H:%M:%S").tolist()
    for name, column in task.table.items():
        url, seen = f"/v1/series/{task.name}.{name}", int(column.notna().argmax())
        values = column.astype(object).where(column.notna(), None).tolist()
        covariates = task.covariates_of(name)
        inputs = covariates.to_dict("records") if len(covariates.columns) else [{}] * len(times)
        for start in task.starts:
            rows = [{"t": times[i], "y": values[i], "x": inputs[i]} for i in range(seen, start)]
            client.post(f"{url}/observations", content=json.dumps({"observations": rows})).raise_for_status()
            body, seen = {"horizon": horizon, "future": covariates.iloc[start : start + horizon].to_dict("list")}, start
            answer = client.post(f"{url}/forecast", json=body).raise_for_status().json()
            assert [time[:19] for time in answer["t"]] == times[start : start + horizon]
            quantiles.append(np.array(list(answer["quantiles"].values())).T)
            wide = client.post(f"{url}/forecast", json=body | {"quantiles": [0.01, 0.99]}).json()["quantiles"]
            window = column.iloc[start : start + horizon]
            held += window.between(np.array(wide["0.01"]), np.array(wide["0.99"]))[window.notna()].tolist()
            total = client.post(f"{url}/forecast", json=body | {"aggregate": "sum"}).json()["quantiles"]
            if np.isfinite(actual := window.sum(skipna=False)):
                totals_held.append(total["0.1"][0] <= actual <= total["0.9"][0])
    deciles = np.reshape(quantiles, (task.table.shape[1], len(task.starts), horizon, -1))
    return deciles, float(np.mean(held)), float(np.mean(totals_held))


def by_arrays(model: Forecaster, task: Task) -> np.ndarray:
    """The quantiles from a forecaster that is driven directly, without covariates."""
    quantiles = []
    for _, column in task.table.items():
        paths = rolling_paths(model, column.to_numpy(), task.starts, task.settings["horizon"], task.cycles)
        quantiles.append(summarise(paths[:, 0], DECILES).quantiles.swapaxes(1, 2))
    return np.array(quantiles)


def by_backtest(task: Task, folder: Path) -> np.ndarray:
    output = folder / f"{task.name}.csv"
    options = [f"--{option}={task.settings[option]}" for option in ("horizon", "windows", "stride")]
    subprocess.run([MOTECAST, "backtest", task.path, *options, "--output", output], check=True, capture_output=True)
    return scorer.read_forecasts(output, task.settings, task.table, task.starts)


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))
