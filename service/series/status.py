"""How a series is doing: its status, and what the filter believes about it."""

from typing import Any

import numpy as np

from motecast.models.drift import watch as watching
from motecast.models.drift.moments import discrepancy_of
from motecast.models.filter import Posterior
from motecast.models.forecaster import Belief
from motecast.service.series import cards
from motecast.service.series.delivery import SOLE_TARGET
from motecast.service.series.record import Series
from motecast.service.series.stepping import RESETS
from motecast.service.series.telling import events_of
from motecast.service.timeline.zones import format_stamp


def brief_drift(series: Series, now: int) -> dict[str, Any]:
    status = cards.status_at(cards.status_of(series), cards.stale_at(series), now)
    return {"status": status, "change_probability": cards.change_probability_of(series)}


def _estimates(posterior: Posterior) -> dict[str, dict[str, Any]]:
    pairs = zip(posterior.names, posterior.mean.tolist(), posterior.deviation.tolist(), strict=True)
    return {name: {"mean": mean, "sd": deviation} for name, mean, deviation in pairs}


def _effect_text(name: str, mean: float, deviation: float) -> str:
    """Such as "promo: +30 ± 4": as many digits as the doubt leaves meaningful."""
    digits = -int(np.floor(np.log10(max(deviation, abs(mean) * 1e-3, 1e-12) / 2)))
    shown = f".{max(digits, 0)}f"
    return f"{name}: {round(mean, digits) + 0.0:+{shown}} ± {round(deviation, digits):{shown}}"


def _chi_of(belief: Belief) -> dict[str, Any]:
    chi = _estimates(belief.dynamics)
    for name, effect in (_estimates(belief.effects) if belief.effects else {}).items():
        chi[f"x.{name}" if name in chi else name] = effect | {"text": _effect_text(name, effect["mean"], effect["sd"])}
    return chi


def full_drift(series: Series, beliefs: list[Belief], now: int) -> dict[str, Any]:
    chi = {name: _chi_of(belief) for name, belief in zip(series.definition.shape.targets, beliefs, strict=False)}
    drift = {
        "version": series.version,
        **brief_drift(series, now),
        "steps_since_change": None,
        "anomaly_score": cards.anomaly_score_of(series),
        "chi": chi.get(SOLE_TARGET, chi),
        "discrepancy": None,
        "track_record": cards.track_record_of(series),
        "events": events_of(series),
    }
    if series.progress and cards.fewest_values(series) >= cards.WARM_AFTER:
        watch = watching.watch_of(series.progress.state)
        drift["discrepancy"] = max(discrepancy_of(target["moments"]) for target in watch.targets)._asdict()
        drift["steps_since_change"] = cards.steps_since_change(series)
    return drift


def summary_of(series: Series) -> dict[str, Any]:
    """The settings in force, with what was inferred filled in, and how much the series holds."""
    definition, tally = series.definition, series.tally
    grid, settings = definition.grid, definition.settings
    summary = {
        "id": series.id,
        "version": series.version,
        **settings.model_dump(),
        "freq": str(grid.step) if grid else settings.freq,
        "cycles": definition.shape.cycles if grid else settings.cycles,
        "declared": settings.model_dump(exclude_defaults=True),
        "targets": [name for name in definition.shape.targets if name != SOLE_TARGET],
        "covariates": sorted(column.name for column in definition.columns if column.role != "target"),
        "steps": definition.trimmed_steps + tally.steps,
        "kept_rows": tally.rows,
        "newest": format_stamp(tally.newest_stamp, settings.timezone) if tally.rows else None,
    }
    if settings.kind == "counter":
        summary["resets"] = int(series.progress.carry[0, RESETS]) if series.progress else 0
    return summary
