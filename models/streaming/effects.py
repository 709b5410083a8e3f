"""The effects of covariates on one target: the part of χ that runs inside the scan.

The sketch is fed the target less its effects, and a forecast adds them back. Two filters fit the effects, one as
sums and one as factors, and the likelier prevails.

An effect acts on a covariate's departure from a reference that follows its level, whose movement is carried
in a running offset. With fixed coefficients that is the plain linear effect, but a change of coefficient makes
no jump in what the sketch is fed, so its statistics stay valid.
"""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Record, Records, Singles
from motecast.models.filter import MEAN, Prior
from motecast.models.kernels import kernel
from motecast.models.streaming import covariates

LINKS = 2
SUM, FACTOR = range(LINKS)
PARTICLES = 4
BELIEVED = PARTICLES  # one more row: the likeliest particle, less the effects that may be chance

LARGEST_MISS = 3.5
CHANCE = 2.0  # an effect whose square is under this many variances is dropped
WHITENING = 0.85

LINK = np.dtype(
    [
        ("offset", "f8"),
        ("deviation", "f8"),  # of the residual, once whitened
        ("residual", "f8"),  # the newest, and the sums for its autocorrelation, in the target's typical anomalies
        ("persistence", "f8"),
        ("power", "f8"),
        ("excess", "f8"),  # how far the newest miss was above the usual size, and its product with the one before
        ("clustering", "f8"),
    ]
)
TARGET = np.dtype(
    [
        ("step", "i8"),  # of the newest covariates
        ("been_negative", "f8"),
        ("been_fractional", "f8"),
        ("magnitude", "f8"),
        ("zero_share", "f8"),
        ("evidence", "f8"),  # for factors over sums, as a log-likelihood ratio that fades
        ("links", LINK, LINKS),
    ]
)


class Effects(NamedTuple):
    """Views into a state. The first axis of each is the target."""

    targets: Records
    columns: Records  # [target, column + link]
    profiles: Floats  # [target, cell, column + 1]
    units: Floats  # [target, link, column]; the effect per unit of a column that a coefficient of 1 means
    particles: Singles  # [target, link, particle + 1, width]
    terms: Integers  # [feature, 2]; the column and the lag of each
    covariates: int
    period: int


@kernel
def shift_of(target: Record) -> float:
    """Added before taking logarithms, so that values near zero do not rule the fit."""
    return float(max(0.05 * target.magnitude, 0.0 if target.been_fractional else 1.0, 1e-300))


@kernel
def share_of(target: Record, link: int) -> float:
    can_be_factor = not target.been_negative and target.zero_share < 0.1
    factors = 1 / (1 + np.exp(min(3 - target.evidence / 4, 50.0))) if can_be_factor else 0.0
    return float(factors if link == FACTOR else 1 - factors)


@kernel
def _effect_of(effects: Effects, target: int, link: int) -> float:
    units, believed = effects.units[target, link], effects.particles[target, link, BELIEVED]
    total = 0.0
    for feature, (i, lag) in enumerate(effects.terms):
        column = effects.columns[target, i]
        total += believed[MEAN + feature] * units[i] * (column.values[lag] - column.reference)
    facts = effects.targets[target]
    return float(facts.links[link].offset + share_of(facts, link) * total)


@kernel
def note(effects: Effects, target: int, step: int, clock: int, values: Floats) -> None:
    """Move on to a step's covariates."""
    facts, cell = effects.targets[target], covariates.cell_of(effects.profiles[target], effects.period, clock)
    covariates.note_covariates(effects.columns[target, :-LINKS], cell, values, step - facts.step, True)
    facts.step = step


@kernel
def without_effects(effects: Effects, target: int, value: float) -> float:
    """What the target would have been at the noted step, were its covariates as usual."""
    shrink = np.expm1(-min(max(_effect_of(effects, target, FACTOR), -30.0), 30.0))
    return float(value + (value + shift_of(effects.targets[target])) * shrink - _effect_of(effects, target, SUM))


@kernel
def is_guesswork(effects: Effects, target: int) -> bool:
    """Whether a covariate that has just gone missing matters so much that the step says little about the rest."""
    units, believed = effects.units[target, SUM], effects.particles[target, SUM, BELIEVED]
    doubt = 0.0
    for feature, (i, lag) in enumerate(effects.terms):
        column = effects.columns[target, i]
        if 0 < column.missed <= 6 and not lag:
            doubt += abs(believed[MEAN + feature] * units[i]) * column.size
    return bool(doubt > 2 * effects.targets[target].links[SUM].deviation)


@kernel
def _keep_units(effects: Effects, target: int, link: int) -> None:
    """Restate the coefficients when the typical sizes that the prior is stated in have moved."""
    units, columns = effects.units[target, link], effects.columns[target]
    for i, old in enumerate(units):
        new = columns[len(units) + link].typical / columns[i].typical if columns[i].typical else 0.0
        if new and not 0.8 * old < new < 1.25 * old:
            for feature in range(len(effects.terms)):
                if old and effects.terms[feature, 0] == i:
                    filter.rescale(effects.particles[target, link], feature, min(max(old / new, 1e-3), 1e3))
            units[i] = new


@kernel
def _believe(particles: Singles, columns: Records, terms: Integers, counted: float, gain: Floats) -> None:
    """Shrink each effect by its doubt, to nothing if it is within chance, so that useless covariates cost nothing.

    The last terms go first, and each shrinking is a Kalman update, so a correlated covariate takes up the slack.
    The filter has already allowed for a redundancy of `counted`.
    """
    believed = particles[BELIEVED]
    believed[:] = particles[particles[:BELIEVED, filter.LOG_WEIGHT].argmax()]
    for feature in range(len(gain) - 1, -1, -1):
        redundancy = covariates.redundancy_of(columns[terms[feature, 0]])
        variance = CHANCE * max(redundancy / counted, 1.0) * filter.variance_of(believed, feature)
        doubt = variance / (believed[MEAN + feature] ** 2 + 1e-20)
        filter.pull_to_zero(believed, feature, min(doubt, 1.0), gain)


@kernel
def _note_residual(fit: Record, own: Record, residual: float, miss: float, variance: float) -> None:
    rate, residual = max(1 / own.count, 1 / 200), min(max(residual / own.typical, -30.0), 30.0)
    excess = min(miss, 4.0) / 0.75 - 1
    # A miss says little about the noise while the coefficients are what is in doubt.
    fit.deviation = max(fit.deviation * np.exp(min(4 * rate, 0.1) / variance * excess), 1e-3 * own.typical)
    fit.persistence += rate * (residual * fit.residual - fit.persistence)
    fit.power += rate * (residual * residual - fit.power)
    fit.clustering += max(2 / own.count, 1 / 800) * (excess * fit.excess - fit.clustering)
    fit.residual, fit.excess = residual, excess


@kernel
def _fit(effects: Effects, target: int, link: int, prior: Prior, z: Floats, gain: Floats) -> float:
    """Update one link's filter. Returns the log-density that it gave the target's anomaly."""
    units, columns, particles = effects.units[target, link], effects.columns[target], effects.particles[target, link]
    fit, own = effects.targets[target].links[link], columns[len(units) + link]
    _keep_units(effects, target, link)
    fit.deviation = fit.deviation or own.typical
    keep, residual = WHITENING * max(fit.persistence / (fit.power + 1e-12), 0.0), own.anomalies[0]
    likeliest = particles[particles[:BELIEVED, filter.LOG_WEIGHT].argmax()]
    for feature, (i, lag) in enumerate(effects.terms):
        anomaly, before = columns[i].anomalies[lag], columns[i].anomalies[lag + 1]
        z[feature] = units[i] * (anomaly - keep * before) / fit.deviation
        residual -= likeliest[MEAN + feature] * units[i] * anomaly
    innovation = (own.anomalies[0] - keep * own.anomalies[1]) / fit.deviation
    expected, variance = filter.predict(likeliest, z, gain)
    miss = abs(innovation - expected) / np.sqrt(variance)
    log_density = -np.log(fit.deviation) - 0.5 * np.log(variance) - 3 * np.log1p(miss * miss / 5)

    trust, redundancy = min(LARGEST_MISS / (miss + 1e-9), 1.0), 0.0
    for feature, (i, lag) in enumerate(effects.terms):
        if link == SUM and not lag:
            covariates.note_pull(columns[i], trust * trust * z[feature] * (innovation - expected) / variance)
        redundancy += covariates.redundancy_of(columns[i]) / len(z)
    # Evidence counts for less while the fit could pass through every point, and where misses come in bursts:
    # either would otherwise make the filter sure of a wrong effect, or restart it for nothing.
    redundancy = np.sqrt(redundancy) * (1 + (2 * len(z) / own.count) ** 2) * (1 + 8 * max(fit.clustering, 0.0))
    trust /= np.sqrt(redundancy)
    z *= trust
    filter.move(particles[:BELIEVED], prior, 1)
    filter.observe(particles[:BELIEVED], z, innovation * trust, gain)
    _believe(particles, columns, effects.terms, redundancy, gain)

    _note_residual(fit, own, residual, miss, variance)
    return float(log_density)


@kernel
def _start_again(effects: Effects, target: int, prior: Prior) -> None:
    """Forget the fit. The offsets stay, since the sketch has been fed with them."""
    facts, blank = effects.targets[target], np.zeros(effects.columns.shape[1], covariates.COLUMN)
    effects.columns[target] = blank
    effects.profiles[target], effects.units[target], effects.particles[target] = 0.0, 0.0, 0.0
    facts.magnitude = facts.evidence = 0.0
    for link in range(LINKS):
        facts.links[link].deviation = 0.0
        filter.start(effects.particles[target, link, :BELIEVED], prior)


@kernel
def learn(effects: Effects, target: int, prior: Prior, clock: int, value: float, z: Floats, gain: Floats) -> None:
    """Learn from the target's value at the noted step. `z` and `gain` [feature] are scratch."""
    facts, columns, count = effects.targets[target], effects.columns[target], effects.units.shape[2]
    cell, rate = covariates.cell_of(effects.profiles[target], effects.period, clock), 1 / (columns[count].count + 1)
    facts.been_negative = max(facts.been_negative, 1.0 if value < 0 else 0.0)
    facts.been_fractional = max(facts.been_fractional, 1.0 if value != np.rint(value) else 0.0)
    facts.magnitude += max(rate, 1e-3) * (abs(value) - facts.magnitude)
    facts.zero_share += max(rate, 1e-3) * ((value == 0) - facts.zero_share)
    logarithm = np.log(abs(value) + shift_of(facts))
    covariates.note(columns[count + SUM], value, cell[count + SUM])
    covariates.note(columns[count + FACTOR], logarithm, cell[count + FACTOR])

    moves = np.empty(len(columns))
    for i in range(len(columns)):
        moves[i] = covariates.learn_usual(columns[i], effects.profiles[target], cell, i, effects.period)
    cell[-1] += 1
    for i in range(count + 1):
        if (i < effects.covariates or i == count) and covariates.opened_wildly(columns[i]):
            _start_again(effects, target, prior)
    if columns[count].count <= 8 or not columns[count].typical:
        return
    as_sum = _fit(effects, target, SUM, prior, z, gain)
    if not facts.been_negative and columns[count + FACTOR].typical:
        as_factor = _fit(effects, target, FACTOR, prior, z, gain) - logarithm
        facts.evidence = 0.998 * facts.evidence + min(max(as_factor - as_sum, -5.0), 5.0)
    for link in range(LINKS):
        for feature, (i, _) in enumerate(effects.terms):
            per_unit = effects.particles[target, link, BELIEVED, MEAN + feature] * effects.units[target, link, i]
            facts.links[link].offset += share_of(facts, link) * per_unit * moves[i]
