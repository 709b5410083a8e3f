"""The default model on the DynaConF paper's drifting processes, with and without χ, over the true model."""

import numpy as np

from bench.models import default_model, model_loss, true_loss
from bench.processes import NAMES, draw_process
from bench.report import print_table

DRAWS = 10


def _row(name: str) -> list[object]:
    draws, row = [draw_process(name, seed) for seed in range(DRAWS)], [NAMES[name]]
    for horizon in (1, 10):
        for model in (default_model(), default_model(adapts=False)):
            ratios = [model_loss(model, draw, horizon, horizon) / true_loss(draw, horizon, horizon) for draw in draws]
            row.append(float(np.mean(ratios)))
    return row


def main() -> None:
    print_table(["Process", "1 step", "with χ = 0", "10 steps", "with χ = 0"], map(_row, NAMES))
