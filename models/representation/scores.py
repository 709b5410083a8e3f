"""How good some predicted classes are."""

import numpy as np
from scipy.stats import binomtest, rankdata

from motecast.models.arrays import Floats, Integers, Mask


def auroc(scores: Floats, is_positive: Mask) -> float:
    """The chance that a positive outscores a negative, with ties as halves (Mann and Whitney's U)."""
    positives, negatives = is_positive.sum(), (~is_positive).sum()
    return float((rankdata(scores)[is_positive].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def mean_auroc(probabilities: Floats, classes: Integers) -> float:
    """Of each class against the rest, from probabilities [series, class]."""
    return float(np.mean([auroc(scores, classes == each) for each, scores in enumerate(probabilities.T)]))


def accuracy_with_interval(probabilities: Floats, classes: Integers) -> tuple[float, float, float]:
    """The share that is right, and Wilson's 95% interval for it."""
    right = int((probabilities.argmax(1) == classes).sum())
    low, high = binomtest(right, len(classes)).proportion_ci(method="wilson")
    return right / len(classes), float(low), float(high)
