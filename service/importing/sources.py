"""The two sources of an import: a file, and a Prometheus query."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from motecast.client import Client, RequestError
from motecast.service.cli.console import progress, say
from motecast.service.cli.reading import read_file
from motecast.service.errors import InvalidError
from motecast.service.importing import frames, reports
from motecast.service.prometheus.naming import DEFAULT_STEP, settings_of
from motecast.service.prometheus.range_query import RangeQuery
from motecast.service.series.delivery import checked_id
from motecast.service.series.rows import LOCAL
from motecast.service.series.settings import Settings
from motecast.service.tables.checks import checked
from motecast.service.tables.options import TableOptions
from motecast.service.tables.table import TableSeries
from motecast.service.timeline.stamps import parse_stamp
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import from_wall


@dataclass(frozen=True)
class Importer:
    client: Client
    url: str
    settings: Settings  # those that were given
    name: str | None
    is_dry: bool
    _summaries: dict[str, dict[str, Any]] = field(default_factory=dict)

    def from_file(self, path: Path, layout: TableOptions) -> None:
        table = read_file(path, layout)
        if self.name is not None:
            if len(table.series) > 1:
                raise InvalidError(f"--id names one series, and the file has {len(table.series):,}")
            table = replace(table, series=[replace(table.series[0], id=checked_id(self.name))])
        if self.is_dry:
            print(*table.understood.lines(), sep="\n")
        settings = Settings.model_validate(self._shared_by(table.series) | self._given())
        closed = checked(table, settings).series
        if self.is_dry:
            print(*reports.preview(table.series, settings), sep="\n")
            return
        series = [
            as_read if each is as_read or self._has_reached(each, settings.timezone) else each
            for as_read, each in zip(table.series, closed, strict=True)
        ]
        tally = reports.Tally(lambda position: f"on line {table.line_of(cast(int, position)):,}")
        with progress("Importing", sum(len(each.history.stamps) for each in series)) as bar:
            for frame, targets in frames.uploads_of(series, settings.timezone):
                tally.add(self.client.observe(frame, targets=targets, settings=self._given(), progress=bar.advance))
        for each in series:
            self._store_future(each, settings)
        self._finish(tally, [each.id for each in series])

    def from_query(self, url: str, expression: str, start: str, end: str | None) -> None:
        now = time.time_ns() // 1000
        query = RangeQuery(url, expression, DEFAULT_STEP, self._moment(start, now), self._moment(end, now), self.name)
        if query.start >= query.end:
            raise InvalidError("--start must be before --end")
        query, samples = query._replace(step=self.settings.step or self._live_step(query)), Counter[str]()
        tally = reports.Tally(lambda label: f"of {label}")
        with progress("Importing", len(query.pages())) as bar:
            for page in query.fetch():
                samples.update(page["unique_id"].tolist())
                if not self.is_dry:
                    self._send_page(page.set_index(page["unique_id"].to_numpy()), query.step, tally)
                bar.advance(1)
        if not samples:
            raise InvalidError("the query matches nothing in that range; try it in Prometheus, or change --start")
        if self.is_dry:
            lines = (f"  {series_id}: {count:,} samples" for series_id, count in samples.items())
            print(f"{len(samples):,} series at a step of {query.step}:", *lines, "Nothing was sent.", sep="\n")
        else:
            self._finish(tally, list(samples))

    def _given(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude_unset=True)

    def _stored(self, series_id: str) -> dict[str, Any]:
        """A series' summary from before this import; empty if it is new."""
        if series_id not in self._summaries:
            try:
                self._summaries[series_id] = {} if self.is_dry else self.client.describe(series_id)
            except RequestError as error:
                if error.status != 404 or "no series" not in str(error):
                    raise
                self._summaries[series_id] = {}
        return self._summaries[series_id]

    def _shared_by(self, series: Sequence[TableSeries]) -> dict[str, Any]:
        """The settings that all these series already have, so that a later import is not asked for them again."""
        shared: dict[str, Any] = self._stored(series[0].id).get("declared", {})
        for each in series[1:] if shared.keys() - self._given().keys() else ():
            declared = self._stored(each.id).get("declared", {})
            shared = {name: value for name, value in shared.items() if declared.get(name) == value}
        return shared

    def _has_reached(self, closed: TableSeries, zone: str) -> bool:
        """Whether the stored series is already as far as the zero that would close it, and might lose a value to it."""
        newest, stamps = self._stored(closed.id).get("newest"), closed.history.stamps[-1:]
        end = from_wall(stamps, zone) if closed.history.tags[-1] & LOCAL else stamps
        return newest is not None and bool(parse_stamp(newest)[0] >= end[0])

    def _store_future(self, series: TableSeries, settings: Settings) -> None:
        if series.future and (known := series.future.known(settings.past_covariates)):
            planned = {frames.column_name(name): values for name, values in known.items()}
            try:
                self.client.plan(
                    series.id, {"ds": frames.times_of(series.future.stamps, series.future.is_local), **planned}
                )
            except RequestError as error:
                say(f"{series.id}: the planned future was not stored: {error}")

    def _live_step(self, query: RangeQuery) -> Step:
        """The step that remote write may have given the query's series."""
        for frame in query._replace(start=query.end - 2 * DEFAULT_STEP.length).fetch():
            if len(frame) and (freq := self._stored(frame["unique_id"].iloc[0]).get("freq")):
                return Step.parse(freq)
        return DEFAULT_STEP

    def _send_page(self, page: pd.DataFrame, step: Step, tally: reports.Tally) -> None:
        """A new series gets the settings that remote write would give it. One that exists keeps its own."""
        defaults = {series_id: settings_of(series_id, step) for series_id in page.index.unique()}
        for _, frame in page.groupby(page.index.map({key: str(settings) for key, settings in defaults.items()})):
            tally.add(self.client.observe(frame, settings=self._given(), defaults=defaults[frame.index[0]]))

    def _moment(self, text: str | None, now: int) -> int:
        """A time, or a duration before now."""
        if text is None:
            return now
        if text[-1:].isalpha() and ":" not in text:
            return now - Step.parse(text).length
        stamp, is_local = parse_stamp(text)
        return int(from_wall(np.array([stamp]), self.settings.timezone)[0]) if is_local else stamp

    def _finish(self, tally: reports.Tally, ids: list[str]) -> None:
        for warning in tally.warnings():
            say(warning)
        print(tally.summary(ids, self.url, self.client.has_key))
