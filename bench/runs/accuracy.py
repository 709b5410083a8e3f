"""Accuracy on real series, over HTTP and by `motecast backtest`, beside the peers and beside χ = 0.

An argument names another suite in the benchmark data, such as `covariates`.
"""

import tempfile
from pathlib import Path

import numpy as np

from bench.models import DECILES, default_model, rolling_paths
from bench.report import print_table
from bench.servers import motecast_server
from bench.suites import Task, by_backtest, geometric_mean, over_http, tasks_of
from motecast.models.summary import summarise
from motecast.service.timeline.step import Step


def _static_loss(task: Task) -> float:
    """With χ at 0 the covariates have no effect either, since their effects are part of it."""
    model, cycles, quantiles = default_model(adapts=False), Step.parse(task.settings["freq"]).cycles, []
    for _, column in task.table.items():
        paths = rolling_paths(model, column.to_numpy(), task.starts, task.settings["horizon"], cycles)
        quantiles.append(summarise(paths[:, 0], DECILES).quantiles.swapaxes(1, 2))
    return task.score(np.array(quantiles))[0]


def main(suite: str = "suite") -> None:
    tasks, rows, differences = tasks_of(suite), [], []
    with tempfile.TemporaryDirectory() as folder, motecast_server("--data-dir", folder) as server:
        for task in tasks:
            quantiles, total_coverage = over_http(server.client, task)
            widths = (quantiles[..., -1:] - quantiles[..., :1]).mean(axis=2, keepdims=True)
            differences.append((np.abs(by_backtest(task, Path(folder)) - quantiles) / (widths + 1e-12)).ravel())
            loss, coverage = task.score(quantiles)
            ratios = [loss / other for other in (*task.peers.values(), _static_loss(task))]
            rows.append([task.name, loss, *ratios, coverage, total_coverage])
    columns = list(zip(*rows, strict=True))
    rows.append(["**all**", "", *map(geometric_mean, columns[2:-2]), *(float(np.mean(each)) for each in columns[-2:])])
    peers = [f"÷ {peer}" for peer in tasks[0].peers]
    print_table(["Task", "Loss", *peers, "÷ χ = 0", "80% coverage", "of the total"], rows)
    difference = np.concatenate(differences)
    print(
        f"\nbacktest against HTTP: {(difference > 0.01).sum()} of {len(difference):,} quantiles differ by over 1% of "
        f"the 80% interval's width; the largest difference is {difference.max():.2%}"
    )
