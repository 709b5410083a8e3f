"""How a series is doing, read from its stored state alone, with no model."""

from typing import Any, NamedTuple

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.drift import anomalies
from motecast.models.drift import watch as watching
from motecast.models.drift.events import COVARIATE_SHIFT
from motecast.models.drift.watch import COUNT, COVERED, ERROR, NAIVE_ERROR, WatchLayout
from motecast.models.kernels import kernel
from motecast.service.series.record import Series
from motecast.service.series.stepping import values_seen
from motecast.service.series.telling import events_of
from motecast.service.timeline.stamps import SECOND
from motecast.service.timeline.zones import format_stamp

ANOMALY_THRESHOLD = anomalies.THRESHOLD
WARM_AFTER = 30  # values
DRIFTING_FOR = 64  # steps after a change is detected
STALE_AFTER = 5  # steps without an observation
_GRACE = 10 * SECOND


class Card(NamedTuple):
    status: str  # as of the last update, so never "stale"
    stale_at: int
    severity: float
    change_probability: float
    anomaly_score: float | None
    skill: float | None
    coverage: float | None
    newest: str | None
    event: dict[str, Any] | None


def fewest_values(series: Series) -> int:
    return min(values_seen(series.definition, series.progress.carry)) if series.progress else 0


@kernel
def _newest_change(buffer: Floats, layout: WatchLayout) -> tuple[bool, int, int]:
    """Whether there is an event in the series' own behaviour, and the onset and detection of the newest."""
    for event in watching.events_in(buffer, layout)[::-1]:
        if event.serial and event.kind != COVARIATE_SHIFT:
            return True, event.onset, event.detected
    return False, 0, 0


@kernel
def _freshness_at(buffer: Floats, layout: WatchLayout, step: int) -> float:
    is_found, _, detected = _newest_change(buffer, layout)
    return max(1 - (step - detected) / DRIFTING_FOR, 0.0) if is_found else 0.0


@kernel
def _has_news(old: Floats, new: Floats, layout: WatchLayout, old_step: int, new_step: int) -> bool:
    was, newest = watching.events_in(old, layout)[-1:], watching.events_in(new, layout)[-1:]
    is_other = (was.view(np.int64) != newest.view(np.int64)).any()
    return bool(is_other or (_freshness_at(old, layout, old_step) > 0) != (_freshness_at(new, layout, new_step) > 0))


def steps_since_change(series: Series) -> int | None:
    if series.progress is None:
        return None
    shape, buffer = series.progress.state
    is_found, onset, _ = _newest_change(buffer, watching.layout_of(shape))
    return series.tally.newest_step - onset if is_found else None


def _freshness(series: Series) -> float:
    """1 when a change has just been detected, falling to 0."""
    if series.progress is None:
        return 0.0
    shape, buffer = series.progress.state
    return _freshness_at(buffer, watching.layout_of(shape), series.tally.newest_step)


def status_of(series: Series) -> str:
    return "warming" if fewest_values(series) < WARM_AFTER else "drifting" if _freshness(series) else "stable"


def stale_at(series: Series) -> int:
    grid = series.definition.grid
    return series.tally.newest_stamp + (STALE_AFTER * grid.step.pace if grid else 0) + _GRACE


def status_at(status: str, lapses_at: int, now: int) -> str:
    """A status as of the last update, brought up to now. A series that never warmed up is not called stale."""
    return "stale" if status != "warming" and now > lapses_at else status


def change_probability_of(series: Series) -> float:
    return round(float(watching.head_of(series.progress.state)[0]["change_probability"]), 4) if series.progress else 0.0


def anomaly_score_of(series: Series) -> float | None:
    return None if np.isnan(series.anomaly_score) else series.anomaly_score


def has_news(before: Series, after: Series) -> bool:
    """Whether the status or the newest event may differ between two versions with one definition."""
    if before.progress is None or after.progress is None:
        return before.progress is not after.progress
    (shape, old), new = before.progress.state, after.progress.state.buffer
    is_newly_warm = fewest_values(before) < WARM_AFTER <= fewest_values(after)
    steps = before.tally.newest_step, after.tally.newest_step
    return is_newly_warm or _has_news(old, new, watching.layout_of(shape), *steps)


def _record_of(means: Floats) -> dict[str, Any]:
    """From running means [part, target, 4]. Targets differ in their units, so each has its own skill."""
    counts = means[..., COUNT].sum(axis=0)
    sums = (means * means[..., COUNT, None]).sum(axis=0)
    is_judged = (counts >= 10) & (sums[:, NAIVE_ERROR] > 0)
    skills = 1 - sums[is_judged, ERROR] / sums[is_judged, NAIVE_ERROR]
    return {
        "count": int(counts.max()),
        "coverage": round(float(sums[:, COVERED].sum() / counts.sum()), 3) if counts.max() >= 10 else None,
        "skill": round(float(skills.mean()), 3) if len(skills) else None,
    }


def track_record_of(series: Series) -> dict[str, Any]:
    watch, blank = watching.watch_of(series.progress.state) if series.progress else None, np.zeros((1, 1, 4))
    horizon = watching.trial_horizon(series.definition.shape)
    return {
        "one_step": _record_of(watch.targets["one_step"][None] if watch else blank),
        "ahead": {"horizon": horizon, **_record_of(watch.trial_sums if watch else blank)},
    }


@kernel
def _severity(buffer: Floats, layout: WatchLayout, step: int) -> float:
    watch, lag, pressure = watching.watch_in(buffer, layout), 0.0, -np.inf
    for target in range(len(watch.targets)):
        lag, pressure = max(lag, abs(watch.targets[target].bias)), max(pressure, watch.channels[target].pressure)
    # Fresh changes come first, and of those the ones that the forecast still lags behind.
    freshness = _freshness_at(buffer, layout, step)
    return float(0.4 + 0.3 * freshness + 0.3 * min(lag / 2, 1.0) if freshness else 0.4 * pressure)


def severity_of(series: Series) -> float:
    if series.progress is None:
        return 0.0
    shape, buffer = series.progress.state
    return round(_severity(buffer, watching.layout_of(shape), series.tally.newest_step), 3)


def card_of(series: Series) -> Card:
    events, record = events_of(series, 1), {"skill": None, "coverage": None}
    if series.progress:
        record = _record_of(watching.watch_of(series.progress.state).targets["one_step"][None])
    return Card(
        status_of(series),
        stale_at(series),
        severity_of(series),
        change_probability_of(series),
        anomaly_score_of(series),
        record["skill"],
        record["coverage"],
        format_stamp(series.tally.newest_stamp, series.definition.settings.timezone) if series.tally.rows else None,
        events[0] if events else None,
    )
