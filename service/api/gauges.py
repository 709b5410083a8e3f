"""The fleet as Prometheus gauges. They are read from Redis at each scrape, so every worker gives the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from motecast.service.engine import fleet
from motecast.service.engine.engine import Engine
from motecast.service.engine.running import now
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.series.answers import Breach, Forecast
from motecast.service.series.cards import ANOMALY_THRESHOLD, status_of
from motecast.service.series.horizons import parse_horizon
from motecast.service.series.outlook import Answer, Outlook, Question
from motecast.service.series.record import Series

MAX_GAUGED_SERIES = 200
_NEXT_STEP = Forecast((0.1, 0.5, 0.9))

# The name after "motecast_": its help, then its labels.
_GAUGES = {
    "redis_up": ("1 if Redis would take a write; 0 if it is away, full or read-only.",),
    "fleet_series": ("Series, by status.", "status"),
    "fleet_ungauged_thresholds": ("Series with a threshold but no gauge: past the cap, or the forecast is refused.",),
    "anomaly_threshold": ("The anomaly score from which a value counts as an anomaly.",),
    "series_status": ("1 for the status that the series has.", "series", "status"),
    "series_drift_severity": ("From 0 to 1; higher is worse.", "series"),
    "series_change_probability": ("That the series has just changed.", "series"),
    "series_anomaly_score": ("Of the newest value, from 0 to 1.", "series"),
    "series_skill": ("Of recent forecasts, against seasonal naive.", "series"),
    "series_coverage": ("The share of recent values inside the 80% interval.", "series"),
    "series_forecast": ("Quantiles of the next step.", "series", "target", "level"),
    "series_breach_probability": ("Of reaching alert_above or alert_below within alert_horizon.", "series", "target"),
}
_FROM_ROW = {
    "series_drift_severity": "severity",
    "series_change_probability": "change_probability",
    "series_anomaly_score": "anomaly_score",
    "series_skill": "skill",
    "series_coverage": "coverage",
}


class _Sample(NamedTuple):
    gauge: str
    value: float
    labels: tuple[str, ...] = ()


class _Scrape(Collector):
    def __init__(self, samples: Sequence[_Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"motecast_{name}", text, labels=labels)
            for name, (text, *labels) in _GAUGES.items()
        }
        for gauge, value, labels in self._samples:
            families[gauge].add_metric(labels, value)
        return iter(families.values())


def _row_samples(series: Series, moment: int) -> Iterator[_Sample]:
    row = fleet.row_of(series, moment)
    yield _Sample("series_status", 1, (series.id, row["status"]))
    yield from (_Sample(gauge, row[key], (series.id,)) for gauge, key in _FROM_ROW.items() if row[key] is not None)


def _path_samples(outlook: Outlook) -> Answer:
    series, samples = outlook.series, []
    above, below = series.definition.settings.alert_above, series.definition.settings.alert_below
    forecast = _NEXT_STEP(outlook._replace(paths=outlook.paths[:, :1]))
    for target in series.definition.shape.targets:
        for level, (value,) in forecast.get("targets", {target: forecast})[target]["quantiles"].items():
            samples.append(_Sample("series_forecast", float(value), (series.id, target, level)))
        if (above, below) != (None, None):
            probability = Breach(above, below, target)(outlook)["probability"]
            samples.append(_Sample("series_breach_probability", probability, (series.id, target)))
    return {"samples": samples}


class FleetGauges:
    """Keeps the last scrape's series, so that only those that have changed are loaded and forecast again."""

    def __init__(self, engine: Engine, cap: int = MAX_GAUGED_SERIES) -> None:
        self._engine, self._cap = engine, cap
        self._series: dict[str, Series] = {}
        self._forecasts: dict[tuple[str, bytes], list[_Sample]] = {}  # by id and token

    async def exposition(self) -> bytes:
        takes_writes, samples = False, []
        with suppress(UnavailableError):
            await self._engine.ping()
            takes_writes = True
        try:
            samples = await self._samples()  # a Redis that is full or read-only can still be read
        except UnavailableError:
            takes_writes = False
        return generate_latest(_Scrape([_Sample("redis_up", takes_writes), *samples]))

    async def _samples(self) -> list[_Sample]:
        counts, thresholds, chosen = await fleet.survey(self._engine.store, self._cap, thresholds_first=True)
        found = await fleet.load(self._engine.store, [self._series.get(each.id, Series(each.id)) for each in chosen])
        self._series, moment = {series.id: series for series in found}, now()
        # A warming series' forecast is a rough guess, and must page nobody.
        warm = [each for each in found if status_of(each) != "warming"]
        with_threshold = {place.id for place in chosen[:thresholds]}
        forecasts = await self._forecast(warm, with_threshold)
        refused = sum(each.id in with_threshold and (each.id, each.token) not in self._forecasts for each in warm)
        return [
            *(_Sample("fleet_series", count, (status,)) for status, count in counts.items()),
            _Sample("fleet_ungauged_thresholds", max(thresholds - self._cap, 0) + refused),
            _Sample("anomaly_threshold", ANOMALY_THRESHOLD),
            *(sample for series in found for sample in _row_samples(series, moment)),
            *forecasts,
        ]

    async def _forecast(self, warm: Sequence[Series], with_threshold: set[str]) -> list[_Sample]:
        kept, by_horizon = {}, defaultdict[object, list[Series]](list)
        for series in warm:
            if (key := (series.id, series.token)) in self._forecasts:
                kept[key] = self._forecasts[key]
            else:
                by_horizon[series.definition.settings.alert_horizon if series.id in with_threshold else 1].append(
                    series
                )
        for horizon, group in by_horizon.items():
            question = Question(parse_horizon(horizon), _path_samples)
            answers = await self._engine.ask_many([series.id for series in group], question)
            for series, answer in zip(group, answers, strict=True):
                if not isinstance(answer, MotecastError):
                    kept[series.id, series.token] = answer["samples"]
        self._forecasts = kept
        return [sample for samples in kept.values() for sample in samples]
