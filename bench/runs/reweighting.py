"""Reweighting by discrepancy against uniform weights, on the drifting processes and a stationary one.

The first table refits a ridge regression every 47 steps, and scores its next ten one-step forecasts.
The second is the static model of `motecast train`, with and without --reweight.
"""

import numpy as np

from bench.processes import LENGTH, NAMES, TEST_FROM, draw_process
from bench.report import print_table
from bench.training import example_of, train
from motecast.models.drift.reweighting import effective_length, moments_of, reweight
from motecast.models.training.dynaconf import Recipe

PROCESSES = NAMES | {"stationary": "Stationary AR(1)"}
SEEDS = range(100, 110)  # apart from those that the defaults were chosen on
STRIDE = 47  # shares no factor with the length of a regime, so refits fall anywhere in one
SCORED = 10


def values_of(name: str, seed: int) -> np.ndarray:
    if name in NAMES:
        return draw_process(name, seed).values
    values = np.random.default_rng(seed).standard_normal((LENGTH, 1))
    for step in range(1, LENGTH):
        values[step] += 0.5 * values[step - 1]
    return values


def ridge_error(rows: np.ndarray, weights: np.ndarray, unseen: np.ndarray) -> float:
    moments = moments_of(rows, weights)
    ridge = np.eye(len(moments) - 1) / effective_length(weights)
    fitted = np.linalg.solve(moments[:-1, :-1] + ridge, moments[:-1, -1])
    return float(((unseen[:, :-1] @ fitted - unseen[:, -1]) ** 2).mean())


def _ridge_row(name: str, lags: int) -> list[object]:
    runs = []
    for seed in SEEDS:
        values = values_of(name, seed)
        rows = np.column_stack([*(np.roll(values, lag + 1, 0) for lag in range(lags)), values[:, 0]])
        for cut in range(TEST_FROM, LENGTH - SCORED, STRIDE):
            seen, unseen = rows[lags:cut], rows[cut : cut + SCORED]
            chosen, uniform = reweight(seen).weights, np.full(len(seen), 1 / len(seen))
            runs.append([*(ridge_error(seen, each, unseen) for each in (uniform, chosen)), effective_length(chosen)])
    plain, reweighted, _ = np.mean(runs, 0)
    return [PROCESSES[name], lags, plain, reweighted, reweighted / plain, round(np.median(runs, 0)[2])]


def _trained_row(name: str) -> list[object]:
    """The held-out rows are the 25 after the fitted ones."""

    def crps(seed: int, is_reweighted: bool) -> float:
        recipe = Recipe("pointwise", window=1, rounds=1, held_out=25 / 1100, reweight=is_reweighted)
        static = train([example_of(values_of(name, seed)[:1100])], recipe).static
        return static.description["training"]["validation_crps"]

    plain, reweighted = (np.mean([crps(seed, each) for seed in SEEDS[:3]]) for each in (False, True))
    return [PROCESSES[name], plain, reweighted, reweighted / plain]


def main() -> None:
    header = ["Process", "Lags", "Uniform MSE", "Reweighted MSE", "Ratio", "Median effective length"]
    print_table(header, (_ridge_row(name, lags) for lags in (1, 8) for name in PROCESSES))
    print_table(["Process", "Uniform CRPS", "Reweighted CRPS", "Ratio"], map(_trained_row, PROCESSES))
