"""Accuracy from short histories: the suite's windows, with only the last 30 or 200 points given to every model."""

import numpy as np

from bench.keeping import kept
from bench.models import default_model, quantiles_after
from bench.peers import PEERS, peer_quantiles
from bench.report import print_table
from bench.suites import Task, geometric_mean, tasks_of

LENGTHS = (30, 200)


def _contexts(task: Task, length: int) -> list[np.ndarray]:
    return [column[max(start - length, 0) : start] for column in task.table.to_numpy().T for start in task.starts]


def _scored(task: Task, quantiles: np.ndarray) -> tuple[float, float]:
    return task.score(quantiles.reshape(-1, len(task.starts), *quantiles.shape[1:]))


def _peer_loss(peer: str, name: str, length: int) -> float:
    task = next(task for task in tasks_of("suite") if task.name == name)
    return _scored(task, peer_quantiles(peer, _contexts(task, length), task.settings["horizon"]))[0]


def main() -> None:
    model, rows = default_model(), []
    for task in tasks_of("suite"):
        rows.append([task.name])
        for length in LENGTHS:
            loss, _ = _scored(
                task, quantiles_after(model, _contexts(task, length), task.settings["horizon"], task.cycles)
            )
            rows[-1] += [loss / kept("short", _peer_loss, peer, task.name, length) for peer in PEERS]
    rows.append(["**all**", *map(geometric_mean, list(zip(*rows, strict=True))[1:])])
    print_table(["Task", *(f"{length} points ÷ {peer}" for length in LENGTHS for peer in PEERS)], rows)
