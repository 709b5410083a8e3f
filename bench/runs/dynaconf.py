"""Trained DynaConF on the paper's drifting processes, beside the true model and the exact filter.

Arguments choose a part: names of processes (flip, dynamic, sin, var), of variants (such as mlp/gated), and a
number of draws. Finished runs are kept in the folder MOTECAST_BENCH_CACHE, if it is set, and not repeated.
"""

import time

import numpy as np

from bench import oracle
from bench.keeping import kept
from bench.models import model_loss, pinball, true_loss, windows_of
from bench.processes import NAMES, TEST_FROM, draw_process
from bench.report import print_table
from bench.training import dynamic_and_static, example_of
from motecast.models.training.dynaconf import Recipe

HORIZON = 10
LEVELS = np.arange(1, 20) / 20
DRAWS = {"pointwise/gated": 10, "pointwise/iaf": 10, "mlp/gated": 10, "lstm/gated": 3, "transformer/gated": 3}


def _yardsticks(name: str, seed: int) -> dict[str, float]:
    draw = draw_process(name, seed)
    starts, actual = windows_of(draw, HORIZON, HORIZON)
    model = oracle.model_of(*kept("prior", oracle.tuned_prior, name), draw.values.shape[1])
    quantiles = np.moveaxis(np.quantile(oracle.exact_paths(model, draw, starts, HORIZON), LEVELS, axis=-1), 0, 2)
    true = true_loss(draw, HORIZON, HORIZON, LEVELS)
    return {"true": true, "crps": 2 * true / np.abs(actual).mean(), "exact": pinball(quantiles, actual, LEVELS)}


def _trained(name: str, variant: str, seed: int) -> dict[str, float]:
    """The paper's split: 1,000 steps to fit, 500 to validate and 1,000 to test, with the last value as input."""
    draw, began = draw_process(name, seed), time.process_time()
    recipe = Recipe(*variant.split("/"), window=1, held_out=1 / 3)
    models = dynamic_and_static([example_of(draw.values[:TEST_FROM])], recipe)
    seconds = time.process_time() - began
    dynamic, static = (model_loss(model, draw, HORIZON, HORIZON, LEVELS) for model in models)
    return {"dynamic": dynamic, "static": static, "seconds": seconds}


def _row(name: str, variant: str, draws: int) -> list[object]:
    runs = [
        kept("yardsticks", _yardsticks, name, seed) | kept("trained", _trained, name, variant, seed)
        for seed in range(draws)
    ]
    column = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    pairs = [("exact", "true"), ("static", "true"), ("dynamic", "true"), ("dynamic", "exact"), ("dynamic", "static")]
    ratios = [(column[above] / column[below]).mean() for above, below in pairs]
    return [NAMES[name], variant, draws, column["crps"].mean(), *ratios, f"{column['seconds'].mean():.1f}"]


def main(*part: str) -> None:
    names = [word for word in part if word in NAMES]
    variants = [word for word in part if "/" in word]
    counts = [int(word) for word in part if word.isdecimal()]
    if len(names) + len(variants) + len(counts) < len(part):
        raise SystemExit(__doc__)
    header = ["Process", "Model", "Draws", "True model's CRPS", "Exact filter ÷ true", "Static ÷ true"]
    header += ["DynaConF ÷ true", "÷ exact filter", "÷ static", "CPU seconds to train"]
    rows = (
        _row(name, variant, counts[0] if counts else DRAWS.get(variant, 3))
        for variant in variants or DRAWS
        for name in names or NAMES
    )
    print_table(header, rows)
