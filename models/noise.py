"""The fixed noise behind every sample path.

One table serves all series, so paths depend on neither batch, device, horizon nor the quantiles asked for.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from motecast.models.arrays import Floats, Integers
from motecast.models.filter import Prior
from motecast.models.limits import MAX_HORIZON

PATHS = 512

# An impulse response is a weighted sum of these geometric decays.
DECAYS = np.array([0.0, -0.6, 0.5, 0.8, 0.94, 0.99, 1.0])

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _mirrored(half: Floats) -> Floats:
    """Pair each path with its opposite, which makes the mean and the median of the noise exact."""
    return np.concatenate([half, -half], axis=-1)


@lru_cache(maxsize=1)
def innovations() -> Floats:
    """Standard normal draws [step, path], stratified at each step and against the path so far.

    Paths are ranked by where they stand and dealt their next draws in a golden-ratio order, which spreads
    (position, draw) evenly over the plane. Quantiles of 512 such paths are as smooth as thousands of random
    ones.
    """
    rng, half = np.random.default_rng(0), PATHS // 2
    # One draw from every other stratum; the mirrored paths take the strata between.
    strata = ndtri((2 * np.arange(half) + 0.5) / PATHS)
    table, position = np.empty((MAX_HORIZON, half)), np.zeros(half)
    for step in range(MAX_HORIZON):
        order = np.argsort((rng.random() + _GOLDEN_RATIO * np.arange(half)) % 1)
        table[step, np.argsort(position, kind="stable")[order]] = strata * rng.choice((-1, 1))
        position = 0.94 * position + table[step]
    return _mirrored(table)


@lru_cache(maxsize=1)
def dealing_order() -> Integers:
    """The order in which particles take paths: a path and its opposite go together."""
    half = np.random.default_rng(1).permutation(PATHS // 2)
    return np.column_stack([half, half + PATHS // 2]).ravel()


@lru_cache(maxsize=128)
def parameter_normals(features: int, stream: int = 0) -> Floats:
    """Stratified standard normal draws [feature, path], for χ."""
    strata = ndtri((np.arange(PATHS // 2) + 0.5) / (PATHS // 2))
    rng = np.random.default_rng([2, stream])
    return _mirrored(rng.permuted(np.tile(strata, (features, 1)), axis=1))


def prior_motion(prior: Prior, steps: int) -> tuple[Floats, Floats]:
    """How χ moves along each path: at step h it is `kept[h] * start + added[h]`.

    Returns kept [step, 1, path], which is 0 once the path has restarted, and added [step, feature, path].
    """
    rng, (kinds, features) = np.random.default_rng(3), prior.restart_variance.shape
    kept, added = np.ones((steps + 1, 1, PATHS)), np.zeros((steps + 1, features, PATHS))
    for step in range(steps):
        restarts = rng.random(PATHS) < prior.restart
        normal = _mirrored(rng.standard_normal((features, PATHS // 2)))
        fresh = np.sqrt(prior.restart_variance[rng.integers(kinds, size=PATHS)].T) * normal
        walked = added[step] + np.sqrt(prior.walk_variance)[:, None] * normal
        kept[step + 1], added[step + 1] = kept[step] * ~restarts, np.where(restarts, fresh, walked)
    return kept[1:], added[1:]


@lru_cache(maxsize=256)
def stream_order(stream: int) -> Integers:
    """An order of the paths for each stream, so that one table gives several independent ones."""
    half = np.random.default_rng([4, stream]).permutation(PATHS // 2) if stream else np.arange(PATHS // 2)
    return np.concatenate([half, half + PATHS // 2])
