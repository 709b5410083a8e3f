"""What `classify` says of its own results."""

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.representation.scores import accuracy_with_interval, mean_auroc


def report_of(probabilities: Floats, classes: Integers, method: str) -> str:
    """From the cross-validated probabilities [series, class] of the labelled series."""
    accuracy, low, high = accuracy_with_interval(probabilities, classes)
    guessing = np.bincount(classes).max() / len(classes)
    lines = [
        f"{len(classes)} labelled series in {probabilities.shape[1]} classes, each predicted by {method} "
        "that was not taught it (cross-validation):",
        f"  accuracy  {accuracy:.3f}  (95% interval {low:.2f} to {high:.2f}; the commonest class: {guessing:.3f})",
        f"  AUROC     {mean_auroc(probabilities, classes):.3f}  (chance: 0.5)",
    ]
    if low <= guessing:
        lines.append("That is not clearly better than guessing; label more series before you rely on it.")
    return "\n".join(lines)
