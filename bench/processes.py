"""The four drifting processes of the DynaConF paper: y[t] = w[t] @ y[t - 1] + N(0, I)."""

from typing import NamedTuple

import numpy as np

LENGTH = 2500
TEST_FROM = 1500
NAMES = {"flip": "AR(1)-Flip", "dynamic": "AR(1)-Dynamic", "sin": "AR(1)-Sin", "var": "VAR(1)-Dynamic"}


class Draw(NamedTuple):
    values: np.ndarray  # [step, target]
    coefficients: np.ndarray  # [step, target, target]


def _stable_matrix(rng: np.random.Generator) -> np.ndarray:
    while True:
        matrix = rng.uniform(-0.8, 0.8, (4, 4))
        if np.abs(np.linalg.eigvals(matrix)).max() < 1:
            return matrix


def _coefficients(name: str, rng: np.random.Generator) -> np.ndarray:
    if name == "var":
        return np.repeat([_stable_matrix(rng) for _ in range(LENGTH // 250)], 250, axis=0)
    if name == "sin":
        return 0.8 * np.sin(2 * np.pi * np.arange(LENGTH) / LENGTH)[:, None, None]
    regimes = rng.choice([-0.5, 0.5], LENGTH // 100) if name == "flip" else rng.uniform(-1, 1, LENGTH // 100)
    return np.repeat(regimes, 100)[:, None, None]


def draw_process(name: str, seed: int) -> Draw:
    rng = np.random.default_rng([list(NAMES).index(name), seed])
    coefficients = _coefficients(name, rng)
    values = rng.standard_normal(coefficients.shape[:2])
    for step in range(1, LENGTH):
        values[step] += coefficients[step] @ values[step - 1]
    return Draw(values, coefficients)


def true_moments(draw: Draw, start: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The true model's mean and deviation [target, step] for the steps from `start`."""
    mean, covariance, moments = draw.values[start - 1], 0 * draw.coefficients[0], []
    for matrix in draw.coefficients[start : start + horizon]:
        mean, covariance = matrix @ mean, matrix @ covariance @ matrix.T + np.eye(len(mean))
        moments.append((mean, np.sqrt(covariance.diagonal())))
    means, deviations = np.moveaxis(np.array(moments), 0, -1)
    return means, deviations
