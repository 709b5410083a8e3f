"""Drift events in plain words."""

from datetime import datetime
from typing import Any

import numpy as np

from motecast.models.arrays import Record
from motecast.models.drift import events as log
from motecast.models.drift import watch as watching
from motecast.service.series.record import Series
from motecast.service.timeline.stamps import DAY, MINUTE
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import format_stamps

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_SETTLING_STEPS = 40
_LAGGING_BIAS = 0.8  # standard deviations


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _when(time: str, step: Step, is_old: bool) -> str:
    moment = datetime.fromisoformat(time)
    month = _MONTHS[moment.month - 1]
    if step.unit == "month":
        return f"in {moment.year}" if step.count >= 12 else f"in {month} {moment.year}"
    clock = "" if step.length >= DAY else f" at {moment:%H:%M}" if step.length >= MINUTE else f" at {moment:%H:%M:%S}"
    year = f" {moment.year}" if is_old else ""
    return f"on {moment.day} {month}{year}{clock}"


def _moved(before: float, after: float, verbs: tuple[str, str] = ("rose", "fell")) -> str:
    verb = verbs[after < before]
    if before > 0 and after >= 2 * before and after < 10 * before:
        return f"{verb} {after / before:.1f}-fold"
    if before > 0 and after >= 0 and 0.01 <= abs(after / before - 1) < 1:
        return f"{verb} by {abs(after / before - 1):.0%}"
    return f"{verb} from {_number(before)} to {_number(after)}"


def _what(kind: int, before: float, after: float, name: str) -> str:
    of = f" of {name}" if name else ""
    if kind == log.LEVEL:
        return f"Level{of} {_moved(before, after)}"
    if kind == log.VOLATILITY:
        return f"Noise{of} {_moved(before, after)}"
    if kind == log.DYNAMICS:
        return f"Step-to-step correlation{of} went from {before:+.1f} to {after:+.1f}"
    if kind == log.SEASON:
        return f"Seasonal pattern{of} changed, its range from {_number(before)} to {_number(after)},"
    if kind == log.COVARIATE_EFFECT:
        return f"Effect{of} {'rose' if after > 0 else 'fell'} by about {_number(abs(after))} a unit"
    return f"Input {name} {_moved(before, after)}"


def _told(series: Series, event: Record, biases: list[float]) -> dict[str, Any]:
    shape, grid = series.definition.shape, series.definition.grid
    assert grid
    kind, channel, before, after = (
        int(event["kind"]),
        int(event["channel"]),
        float(event["before"]),
        float(event["after"]),
    )
    name = (*shape.targets, *shape.covariates)[channel]
    onset, detected = format_stamps(grid.stamps_of(np.array([event["onset"], event["detected"]])), grid.zone)
    bias = biases[channel] if channel < len(biases) else max(biases)
    is_lagging = series.tally.newest_step - event["detected"] < _SETTLING_STEPS and bias > _LAGGING_BIAS
    is_old = (series.tally.newest_step - int(event["onset"])) * grid.step.pace > 300 * DAY
    outcome = "the forecast is still catching up" if is_lagging else "the forecast has caught up"
    return {
        "kind": log.KINDS[kind],
        "onset": onset,
        "detected": detected,
        "size": after - before,
        "subject": name or None,
        "text": f"{_what(kind, before, after, name)} {_when(onset, grid.step, is_old)}; {outcome}",
    }


def events_of(series: Series, most: int = log.MOST_EVENTS) -> list[dict[str, Any]]:
    """Newest first."""
    if series.progress is None or not watching.head_of(series.progress.state)[1]["serial"][-1]:
        return []
    watch = watching.watch_of(series.progress.state)
    biases = np.abs(watch.targets["bias"]).tolist()
    return [_told(series, event, biases) for event in watch.events[::-1][:most] if event["serial"]]
