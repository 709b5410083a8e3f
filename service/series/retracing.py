"""The newest steps as the model met them, by replaying the log. Nothing of this is stored."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from motecast.models.drift.anomalies import THRESHOLD
from motecast.models.drift.monitored import Monitored
from motecast.models.forecaster import Observations, State
from motecast.service.catalogue import Catalogue
from motecast.service.errors import InvalidError, NotReadyError, quoted
from motecast.service.series.record import Log, Series
from motecast.service.series.stepping import new_carry, step_through
from motecast.service.timeline.zones import format_stamps

_MOST_BELIEFS = 60  # χ is read this many times, as each reading costs a call of the model
_LEVELS = np.arange(1, 10) / 10


def _calibration(values: np.ndarray, bands: np.ndarray) -> dict[str, Any]:
    """The share of values below each decile, taking each half of the forecast as normal. A tie counts half."""
    known = np.isfinite(values) & np.isfinite(bands[:, 1])
    low, median, high = bands[known].T[..., None]
    scores = ndtri(_LEVELS) / ndtri(0.9)
    deciles = median + scores * np.where(scores < 0, median - low, high - median)
    below = (values[known, None] < deciles) + 0.5 * (values[known, None] == deciles)
    return {"levels": _LEVELS, "observed": below.mean(axis=0) if known.any() else [None] * len(_LEVELS)}


def _replayed(
    model: Monitored, state: State, shown: Observations, target: int
) -> tuple[np.ndarray, np.ndarray, list[int], list[Any]]:
    stride = -(-len(shown.steps) // _MOST_BELIEFS)
    parts, ends, beliefs = [], [], []
    for start in range(0, len(shown.steps), stride):
        parts += model.update([state], [shown.part(slice(start, start + stride))])
        state = parts[-1].state
        ends.append(min(start + stride, len(shown.steps)) - 1)
        beliefs.append(model.beliefs(state)[target])
    scores, bands = (
        np.concatenate([getattr(part, name)[:, target] for part in parts]) for name in ("surprises", "bands")
    )
    return scores, bands, ends, beliefs


def timeline_of(series: Series, log: Log, catalogue: Catalogue, target_name: str, limit: int) -> dict[str, Any]:
    definition, grid = series.definition, series.definition.grid
    if grid is None:
        raise NotReadyError(f"series {series.id!r} needs two observations before it has a timeline")
    names, model = definition.shape.targets, catalogue.get(definition.settings.model)
    if target_name and target_name not in names:
        raise InvalidError(f"this series has no target {quoted(target_name)}")
    target, base = (
        names.index(target_name) if target_name else 0,
        log.snapshot if model.fingerprint == definition.fingerprint else None,
    )
    carry, state = base or (new_carry(len(definition.columns)), model.start(definition.shape))
    observed = step_through(definition, carry, log.rows, grid.steps_of(log.rows.stamps))[1]
    shown = observed.part(slice(-limit, None))
    if not len(shown.steps):
        raise NotReadyError(f"the first step of series {series.id!r} is still open")
    scores, bands, ends, beliefs = _replayed(
        model, model.update([state], [observed.part(slice(-limit))])[0].state, shown, target
    )

    times, values = format_stamps(grid.stamps_of(shown.steps), grid.zone), shown.values[:, target].copy()
    means = [
        {k: v for part in belief if part for k, v in zip(part.names, part.mean.tolist(), strict=True)}
        for belief in beliefs
    ]
    low, median, high = bands.T.copy()
    return {
        "version": series.version,
        **{"t": times, "y": values, "low": low, "median": median, "high": high},
        "anomaly_score": scores,
        "anomaly_threshold": THRESHOLD,
        "calibration": _calibration(values, bands),
        "chi": {
            "t": [times[end] for end in ends],
            "features": {name: [each.get(name) for each in means] for name in means[-1]},
            "change_probability": [max(part.change_probability for part in belief if part) for belief in beliefs],
        },
    }
