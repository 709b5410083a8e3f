"""Accuracy on real series, over HTTP and by `motecast backtest`, beside the peers and beside χ = 0.

An argument names another suite in the benchmark data, such as `covariates`.
"""

import tempfile
from pathlib import Path

import numpy as np

from bench.models import default_model
from bench.report import print_table
from bench.servers import motecast_server
from bench.suites import Task, by_arrays, by_backtest, geometric_mean, over_http, tasks_of


def _static_loss(task: Task) -> float:
    """With χ at 0 the covariates have no effect either, since their effects are part of it."""
    return task.score(by_arrays(default_model(adapts=False), task))[0]


def main(suite: str = "suite") -> None:
    tasks, rows, differences = tasks_of(suite), [], []
    with tempfile.TemporaryDirectory() as folder, motecast_server("--data-dir", folder) as server:
        for task in tasks:
            quantiles, *coverages = over_http(server.client, task)
            widths = (quantiles[..., -1:] - quantiles[..., :1]).mean(axis=2, keepdims=True)
            differences.append((np.abs(by_backtest(task, Path(folder)) - quantiles) / (widths + 1e-12)).ravel())
            loss, coverage = task.score(quantiles)
            ratios = [loss / other for other in (*task.peers.values(), _static_loss(task))]
            rows.append([task.name, loss, *ratios, coverage, *coverages])
    columns = list(zip(*rows, strict=True))
    rows.append(["**all**", "", *map(geometric_mean, columns[2:-3]), *(float(np.mean(each)) for each in columns[-3:])])
    peers = [f"÷ {peer}" for peer in tasks[0].peers]
    print_table(["Task", "Loss", *peers, "÷ χ = 0", "80% coverage", "98%", "80% of the total"], rows)
    difference = np.concatenate(differences)
    print(
        f"\nbacktest against HTTP: {(difference > 0.01).sum()} of {len(difference):,} quantiles differ by over 1% of "
        f"the 80% interval's width; the largest difference is {difference.max():.2%}"
    )
