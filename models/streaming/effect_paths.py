"""Adding the effects of covariates back onto sample paths, and saying what they are."""

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats, Integers, Records
from motecast.models.filter import MEAN, Posterior
from motecast.models.forecaster import Future
from motecast.models.kernels import kernel
from motecast.models.streaming import covariates
from motecast.models.streaming.effects import BELIEVED, FACTOR, LINKS, SUM, Effects, share_of, shift_of

_FIRST_STREAM = 64  # of the noise; those before it belong to the targets


@kernel
def _departures(
    columns: Records, profile: Floats, period: int, elapsed: int, clocks: Integers, values: Floats, found: Floats
) -> None:
    """Fill `found` [step, covariate, lag] with each covariate's departure from its reference. Changes `columns`."""
    for step, clock in enumerate(clocks):
        cell = covariates.cell_of(profile, period, clock)
        covariates.note_covariates(columns, cell, values[step], 1 if step else elapsed, False)
        for i in range(found.shape[1]):
            for lag in range(found.shape[2]):
                found[step, i, lag] = columns[i].values[lag] - columns[i].reference if columns[i].count else 0.0


@kernel
def _facts_of(effects: Effects, target: int) -> tuple[float, float, float]:
    facts = effects.targets[target]
    return shift_of(facts), share_of(facts, SUM), share_of(facts, FACTOR)


def _wandering(column: np.void, index: int, is_unknown: np.ndarray) -> Floats:
    """How a covariate whose future is unknown may depart from what is expected of it: [step, path]."""
    keep = covariates.persistence_of(column)
    shocks = noise.innovations()[: len(is_unknown), noise.stream_order(_FIRST_STREAM + index)]
    size = column["typical"] * np.sqrt(column["power"] * (1 - keep * keep))
    return np.asarray(lfilter([size], [1, -keep], shocks, axis=0) * is_unknown[:, None])


def _spread_as_counts(paths: Tensor, plain: Tensor) -> Tensor:
    """A count's variance grows with its mean, which a sum alone would miss. Widen the steps that need it."""
    (variance, mean), (plain_variance, plain_mean) = (torch.var_mean(each, 1, keepdim=True) for each in (paths, plain))
    needed = (plain_variance / plain_mean.clamp_min(1e-9)).clamp_max(1) * mean
    return mean + (paths - mean) * (needed / variance.clamp_min(1e-9)).clamp(1, 100).sqrt()


def with_effects(paths: Tensor, effects: Effects, target: int, future: Future) -> Tensor:
    """Paths [step, path] of the target, from those of the target less its effects."""
    facts, columns, (horizon, count) = effects.targets[target], effects.columns[target], future.covariates.shape
    lags = covariates.lags_for(count)
    departures, elapsed = np.empty((horizon, count, lags)), int(future.steps[0] - facts["step"])
    _departures(
        columns.copy(), effects.profiles[target], effects.period, elapsed, future.clocks, future.covariates, departures
    )

    shift, *shares = _facts_of(effects, target)
    draws = np.empty((LINKS, count * lags + 1, noise.PATHS), np.float32)
    for link in range(LINKS):
        believed = effects.particles[target, link, BELIEVED:]
        filter.draw(believed, noise.dealing_order(), noise.parameter_normals(count * lags, 2 * target + 1), draws[link])
    units = np.repeat(effects.units[target] * np.array(shares)[:, None], lags, axis=1)
    totals = (departures.reshape(horizon, -1) * units[:, None]).clip(-1e150, 1e150) @ draws[:, :-1] + facts["links"][
        "offset"
    ][:, None, None]

    per_unit = (effects.particles[target, :, BELIEVED, MEAN : MEAN + count * lags] * units).reshape(LINKS, count, lags)
    is_unknown = np.isnan(future.covariates)
    for i in np.flatnonzero(is_unknown.any(axis=0) & per_unit.any(axis=(0, 2))).tolist():
        wandering = _wandering(columns[i], i, is_unknown[:, i])
        for lag in range(min(lags, horizon)):
            totals[:, lag:] += per_unit[:, i, lag, None, None] * wandering[: horizon - lag]

    added, log_factors = torch.from_numpy(totals).to(paths.device)
    plain, paths = paths, paths + added
    paths = paths + (paths + shift) * log_factors.clamp(-30, 30).expm1()
    if not facts["been_fractional"] and columns[count]["count"] >= 8:
        paths = (paths if facts["been_negative"] else _spread_as_counts(paths, plain)).round()
    return paths if facts["been_negative"] else paths.clamp_min(0)


def effects_in_units(effects: Effects, target: int, names: tuple[str, ...]) -> Posterior:
    """Each covariate's effect as a sum, per unit. A delayed effect is listed, as `name[-lag]`, if it is clear."""
    lags, columns = covariates.lags_for(len(names)), effects.columns[target]
    labels = tuple(f"{name}[-{lag}]" if lag else name for name in names for lag in range(lags))
    fitted = filter.posterior_of(effects.particles[target, SUM, :BELIEVED], labels)
    # A covariate that has never varied has no unit yet, and only the prior's doubt.
    units = np.repeat(
        np.where(effects.units[target, SUM], effects.units[target, SUM], columns[len(names)]["typical"]), lags
    )
    shown = np.flatnonzero((np.arange(len(labels)) % lags == 0) | (np.abs(fitted.mean) > 2.5 * fitted.deviation))
    mean, deviation = (fitted.mean * units)[shown], (fitted.deviation * units)[shown]
    return fitted._replace(names=tuple(labels[i] for i in shown), mean=mean, deviation=deviation)
