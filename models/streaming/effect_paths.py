"""Adding the effects of covariates back onto sample paths, and saying what they are."""

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats
from motecast.models.filter import MEAN, Posterior
from motecast.models.forecaster import Future, Shape
from motecast.models.kernels import kernel
from motecast.models.streaming import covariates
from motecast.models.streaming.effects import BELIEVED, FACTOR, LINKS, SUM, Effects, share_of, shift_of
from motecast.models.streaming.memory import terms_in
from motecast.models.streaming.terms import RECENT

_FIRST_STREAM = 64  # of the noise; those before it belong to the targets


@kernel
def _departures(effects: Effects, target: int, future: Future) -> Floats:
    """Each term's departure from its reference: [step, feature]."""
    columns, found = effects.columns[target, :-LINKS].copy(), np.empty((len(future.steps), len(effects.terms)))
    for step, clock in enumerate(future.clocks):
        cell = covariates.cell_of(effects.profiles[target], effects.period, clock)
        elapsed = 1 if step else future.steps[0] - effects.targets[target].step
        covariates.note_covariates(columns, cell, future.covariates[step], elapsed, False)
        for feature, (i, lag) in enumerate(effects.terms):
            found[step, feature] = columns[i].values[lag] - columns[i].reference if columns[i].count else 0.0
    return found


@kernel
def _facts_of(effects: Effects, target: int) -> tuple[float, float, float]:
    facts = effects.targets[target]
    return shift_of(facts), share_of(facts, SUM), share_of(facts, FACTOR)


def _wandering(column: np.void, index: int, is_unknown: np.ndarray) -> Floats:
    """How a column whose future is unknown may depart from what is expected of it: [step, path]."""
    keep = covariates.persistence_of(column)
    shocks = noise.innovations()[: len(is_unknown), noise.stream_order(_FIRST_STREAM + index)]
    size = column["typical"] * np.sqrt(column["power"] * (1 - keep * keep))
    return np.asarray(lfilter([size], [1, -keep], shocks, axis=0) * is_unknown[:, None])


def _spread_as_counts(paths: Tensor, plain: Tensor) -> Tensor:
    """A count's variance grows with its mean, which a sum alone would miss. Widen the steps that need it."""
    mean, (plain_variance, plain_mean) = paths.mean(1, keepdim=True), torch.var_mean(plain, 1, keepdim=True)
    needed = ((plain_variance / plain_mean.clamp_min(1e-9)).clamp_max(1) * mean.clamp_min(0)).sqrt()
    deviation = 1.25 * (paths - mean).abs().mean(1, keepdim=True)  # heavy tails would hide a narrow middle
    return mean + (paths - mean) * (needed / deviation.clamp_min(1e-9)).clamp(1, 10)


def with_effects(paths: Tensor, effects: Effects, target: int, future: Future) -> Tensor:
    """Paths [step, path] of the target, from those of the target less its effects."""
    facts, columns, features = effects.targets[target], effects.columns[target], len(effects.terms)
    shift, *shares = _facts_of(effects, target)
    draws = np.empty((LINKS, features + 1, noise.PATHS), np.float32)
    for link in range(LINKS):
        believed = effects.particles[target, link, BELIEVED:]
        filter.draw(believed, noise.dealing_order(), noise.parameter_normals(features, 2 * target + 1), draws[link])
    units = (effects.units[target] * np.array(shares)[:, None])[:, effects.terms[:, 0]]
    departures = _departures(effects, target, Future._make(map(np.ascontiguousarray, future)))
    totals = (departures * units[:, None]).clip(-1e150, 1e150) @ draws[:, :-1] + facts["links"]["offset"][:, None, None]

    per_unit = effects.particles[target, :, BELIEVED, MEAN : MEAN + features] * units
    is_unknown, horizon = np.isnan(future.covariates), len(future.steps)
    for feature in np.flatnonzero(per_unit.any(axis=0)).tolist() if is_unknown.any() else ():
        column, lag = effects.terms[feature].tolist()
        kind, covariate = divmod(column, effects.covariates)
        # A recent mean follows its covariate, a step behind. A curve rises either way, so it goes its own.
        stream, lag = (covariate, 1) if kind == RECENT else (column, min(lag, horizon))
        wandering = _wandering(columns[column], stream, is_unknown[:, covariate])
        totals[:, lag:] += per_unit[:, feature, None, None] * wandering[: horizon - lag]

    added, log_factors = torch.from_numpy(totals)
    plain, paths = paths, paths + added
    paths = paths + (paths + shift) * log_factors.clamp(-30, 30).expm1()
    if not facts["been_fractional"] and columns[SUM - LINKS]["count"] >= 8:
        paths = (paths if facts["been_negative"] else _spread_as_counts(paths, plain)).round()
    return paths if facts["been_negative"] else paths.clamp_min(0)


def effects_in_units(effects: Effects, target: int, shape: Shape) -> Posterior:
    """Each covariate's effect as a sum, per unit. Its other terms are listed, such as `name[-1]`, if they are clear."""
    terms, own = terms_in(shape), effects.units[target, SUM]
    labels = tuple(shape.covariates[term.column % effects.covariates] + term.suffix for term in terms)
    fitted = filter.posterior_of(effects.particles[target, SUM, :BELIEVED], labels)
    # A covariate that has never varied has no unit yet, and only the prior's doubt.
    units = np.where(own, own, effects.columns[target, SUM - LINKS]["typical"])[effects.terms[:, 0]]
    shown = np.flatnonzero([not term.suffix for term in terms] | (np.abs(fitted.mean) > 2.5 * fitted.deviation))
    mean, deviation = (fitted.mean * units)[shown], (fitted.deviation * units)[shown]
    return fitted._replace(names=tuple(labels[i] for i in shown), mean=mean, deviation=deviation)
