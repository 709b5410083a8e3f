"""The terms that effects are fitted on: each covariate at a few lags, its curve, and its recent mean.

The last two are columns of their own, after those of the covariates, and are fitted just as a covariate is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Integers
from motecast.models.filter import Prior

MOST_LAGS = 4
PLAIN, CURVE, RECENT = range(3)  # the kinds of column; each takes as many as there are covariates
_MOST_DERIVED_FROM = 8  # covariates; the filter's cost grows with the square of the terms


class Term(NamedTuple):
    column: int
    lag: int
    suffix: str  # of the covariate's name
    deviation: float  # of its prior, in typical anomalies of the target per typical anomaly of the column
    walk: float  # the variance of its drift in a step


def columns_for(covariates: int) -> int:
    return covariates * (3 if covariates <= _MOST_DERIVED_FROM else 1)


def terms_of(is_past_only: Sequence[bool]) -> list[Term]:
    """The plainest come first. Delayed effects are usually small, unless they are all that a covariate can offer."""
    count = len(is_past_only)
    terms = []
    for column, is_past in enumerate(is_past_only):
        terms.append(Term(column, 0, "", 1.5, 3e-7))
        lags = range(1, min(max(24 // count, 2), MOST_LAGS))
        terms += [Term(column, lag, f"[-{lag}]", 1.0 if is_past else 0.3, 1e-7) for lag in lags]
    if columns_for(count) > count:
        terms += [Term(CURVE * count + column, 0, "[curve]", 0.7, 3e-6) for column in range(count)]
        terms += [Term(RECENT * count + column, 0, "[recent]", 0.7, 7e-7) for column in range(count)]
    return terms


def prior_of(terms: Sequence[Term], covariates: int) -> Prior:
    walks, variances = np.array([term.walk for term in terms]), np.array([term.deviation**2 for term in terms])
    # A restart is for all effects at once, so the more there are, the more a false one costs.
    return Prior(2e-4 / max(covariates, 1) ** 3, walks, variances[None], np.array([np.inf]))


def table_of(terms: Sequence[Term]) -> Integers:
    """Each term's column and lag, for a kernel."""
    return np.array([term[:2] for term in terms], np.int64).reshape(-1, 2)
