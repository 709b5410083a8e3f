"""The terms that effects are fitted on: each covariate at a few lags, its curve, and its recent mean.

The last two are columns of their own, after those of the covariates, and are fitted just as a covariate is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Integers

MOST_LAGS = 4
_MOST_DERIVED_FROM = 8  # covariates; the filter's cost grows with the square of the terms


class Term(NamedTuple):
    column: int
    lag: int
    suffix: str  # of the covariate's name
    deviation: float  # of its prior, in typical anomalies of the target per typical anomaly of the column


def columns_for(covariates: int) -> int:
    return covariates * (3 if covariates <= _MOST_DERIVED_FROM else 1)


def terms_of(is_past_only: Sequence[bool]) -> list[Term]:
    """The plainest come first. Delayed effects are usually small, unless they are all that a covariate can offer."""
    count = len(is_past_only)
    terms = [
        Term(column, lag, f"[-{lag}]" if lag else "", (1.0 if is_past else 0.3) if lag else 1.5)
        for column, is_past in enumerate(is_past_only)
        for lag in range(min(max(24 // count, 2), MOST_LAGS))
    ]
    derived = range(count, columns_for(count))
    return terms + [Term(column, 0, "[curve]" if column < 2 * count else "[recent]", 0.7) for column in derived]


def table_of(terms: Sequence[Term]) -> Integers:
    """Each term's column and lag, for a kernel."""
    return np.array([term[:2] for term in terms], np.int64).reshape(-1, 2)
