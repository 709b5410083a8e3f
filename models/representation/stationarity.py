"""The augmented Dickey-Fuller test, and how often it asks for a series to be differenced."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motecast.models.arrays import Floats

MOST_DIFFERENCES = 2
_FIVE_PERCENT = (-2.86154, -2.8903, -4.234, -40.04)  # MacKinnon's critical value with a constant, in powers of 1/n


def is_stationary(values: Floats) -> bool:
    """Whether a unit root is rejected at 5%. Rows of the regression that hold a missing value are left out."""
    lags = int(4 * (len(values) / 100) ** 0.25)
    changes = sliding_window_view(np.diff(values), lags + 1)
    rows = np.column_stack([values[lags:-1], np.ones(len(changes)), changes])
    rows = rows[~np.isnan(rows).any(1)]
    if len(rows) < 2 * rows.shape[1] or not rows[:, -1].any():
        return True  # too little to tell, and differencing would leave still less
    regressors, outcomes = rows[:, :-1], rows[:, -1]
    solver = np.linalg.pinv(regressors)
    weights = solver @ outcomes
    variance = np.sum((outcomes - regressors @ weights) ** 2) / (len(rows) - len(weights))
    critical = np.polynomial.polynomial.polyval(1 / len(rows), _FIVE_PERCENT)
    return bool(weights[0] < critical * np.sqrt(variance * solver[0] @ solver[0]))


def differenced(values: Floats, judged: int) -> Floats:
    """The values, differenced until the first `judged` of them pass the test. They keep their places."""
    for _ in range(MOST_DIFFERENCES):
        if is_stationary(values[:judged]):
            break
        values = np.diff(values, prepend=np.nan)
    return values
