"""TS2Vec and CoST on ETTh1, univariate, beside their published errors and the last value.

The papers' protocol: a frozen encoder reads the oil temperature and seven calendar inputs, and a ridge regression
maps its last feature to the horizon. The one departure is CoST's batch, 32 in place of 128.

Arguments choose a part: methods (ts2vec, cost) and a number of seeds. Finished runs are kept in the folder
MOTECAST_BENCH_CACHE, if it is set, and not repeated.
"""

import time

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from bench.contrastive import features_of, names_and_seeds, pretrained
from bench.keeping import kept
from bench.report import print_table, shared_folder
from motecast.models.arrays import Floats, Singles

HORIZONS = (24, 48, 168, 336, 720)
PUBLISHED = {"ts2vec": (0.039, 0.062, 0.142, 0.160, 0.179), "cost": (0.040, 0.060, 0.097, 0.112, 0.148)}
CHOICES = {"ts2vec": {"window": 3000, "batch_size": 2}, "cost": {"batch_size": 32}}  # the rows make two pieces
CONTEXT = 200
TRAIN, VALIDATION, TEST = (CONTEXT, 8640), (8640, 11520), (11520, 14400)
PENALTIES = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def _inputs() -> Singles:
    """[time, channel], with the target last, z-scored by the training rows."""
    table = pd.read_csv(shared_folder() / "data" / "ETTh1.csv.xz", parse_dates=["date"], nrows=TEST[1])
    date = table["date"].dt
    calendar = [date.minute, date.hour, date.dayofweek, date.day, date.dayofyear, date.month, date.isocalendar().week]
    columns = np.array([*calendar, table["OT"]], np.float64).T
    return StandardScaler().fit(columns[: TRAIN[1]]).transform(columns).astype(np.float32)


def _pairs(features: Floats, target: Singles, rows: tuple[int, int], horizon: int) -> tuple[Floats, Singles]:
    """Each row's feature and the values after it, all within the rows."""
    start, end = rows
    return features[start : end - horizon], sliding_window_view(target[start + 1 : end], horizon)


def _ridge_error(features: Floats, target: Singles, horizon: int) -> float:
    train, validation, test = (_pairs(features, target, rows, horizon) for rows in (TRAIN, VALIDATION, TEST))

    def misfit(ridge: Ridge) -> float:
        errors = ridge.predict(validation[0]) - validation[1]
        return np.sqrt(np.mean(errors**2)) + np.abs(errors).mean()

    best = min((Ridge(penalty).fit(*train) for penalty in PENALTIES), key=misfit)
    return float(np.mean((best.predict(test[0]) - test[1]) ** 2))


def _run(method: str, seed: int) -> dict[str, object]:
    inputs, began = _inputs(), time.process_time()
    encoder = pretrained(method, [[inputs[: TRAIN[1]]]], seed=seed, **CHOICES[method])
    seconds = time.process_time() - began
    # Each row is encoded from a window that ends at it, since the convolutions look ahead.
    padded = np.pad(inputs, ((CONTEXT, 0), (0, 0)), constant_values=np.nan)
    features = features_of(encoder.last, sliding_window_view(padded, CONTEXT + 1, axis=0).transpose(0, 2, 1), 128)
    return {"errors": [_ridge_error(features, inputs[:, -1], horizon) for horizon in HORIZONS], "seconds": seconds}


def main(*part: str) -> None:
    methods, seeds = names_and_seeds(part, PUBLISHED, 1, __doc__)
    target = _inputs()[:, -1]
    persistence = [_pairs(target[:, None], target, TEST, horizon) for horizon in HORIZONS]
    rows = [["last value", *(float(np.mean((last - actual) ** 2)) for last, actual in persistence), ""]]
    for method in methods:
        runs = [kept("etth1", _run, method, seed) for seed in seeds]
        rows += [[f"{method}, seed {seed}", *run["errors"], f"{run['seconds']:.0f}"] for seed, run in enumerate(runs)]
        mean = np.mean([run["errors"] for run in runs], 0)
        rows += [[f"{method}, mean", *mean, ""], [f"{method}, published", *PUBLISHED[method], ""]]
        rows += [[f"{method}, mean ÷ published", *(mean / PUBLISHED[method]), ""]]
    print_table(["MSE in z-units at horizon", *map(str, HORIZONS), "CPU seconds to train"], rows)
