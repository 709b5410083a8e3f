"""The score that decides when training stops."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from motecast.models.arrays import Floats
from motecast.models.filter import Prior
from motecast.models.training.corpus import Corpus
from motecast.models.windowed.memory import fresh_particles
from motecast.models.windowed.network import WindowedNetwork
from motecast.models.windowed.tracking import track


def normal_crps(misses: Floats, deviations: Floats) -> Floats:
    scores = misses / deviations
    density = np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi)
    return np.asarray(deviations * (scores * (2 * ndtr(scores) - 1) + 2 * density - 1 / np.sqrt(np.pi)))


def validation_crps(corpus: Corpus, network: WindowedNetwork, priors: Sequence[Prior]) -> float:
    """The mean CRPS of one-step forecasts of the held-out values, in spreads, with χ filtered as in serving."""
    tape, scores, end = corpus.tape, [], 0
    evidence = network.evidence(tape, np.concatenate([trial.observed for trial in corpus.trials]))
    for observed, held_out in corpus.trials:
        span = slice(end, end := end + len(observed))
        for target, prior in enumerate(priors):
            features, innovations, means, deviations = (part[target, span] for part in evidence)
            seen = track(fresh_particles(prior), prior, features, innovations, tape.elapsed[observed])
            misses = tape.outcomes[observed, target] - means - deviations * seen.expected
            scores.append(normal_crps(misses, deviations * seen.deviations)[-held_out:])
    return float(np.nanmean(np.concatenate(scores)))
