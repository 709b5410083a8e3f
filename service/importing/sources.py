"""The two sources of an import: a file, and a Prometheus query."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from motecast.client import Client, RequestError
from motecast.service.cli.console import progress, say
from motecast.service.cli.reading import read_file
from motecast.service.errors import InvalidError
from motecast.service.importing import frames, reports
from motecast.service.prometheus.naming import DEFAULT_STEP, settings_of
from motecast.service.prometheus.range_query import RangeQuery
from motecast.service.series.delivery import checked_id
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

    def _given(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude_unset=True)

    def _declared(self, ids: Iterable[str]) -> dict[str, Any]:
        """The settings that the first of these series has, if it exists."""
        try:
            return {} if self.is_dry else next((self.client.describe(series_id)["declared"] for series_id in ids), {})
        except RequestError as error:
            if error.status == 404 and "no series" in str(error):
                return {}
            raise

    def _shared_by(self, series: Sequence[TableSeries]) -> dict[str, Any]:
        """The settings that all these series already have, so that a later import is not asked for them again."""
        shared = self._declared([series[0].id])
        for each in series[1:] if shared.keys() - self._given().keys() else ():
            declared = self._declared([each.id])
            shared = {name: value for name, value in shared.items() if declared.get(name) == value}
        return shared

    def _finish(self, tally: reports.Tally, ids: list[str]) -> None:
        for warning in tally.warnings():
            say(warning)
        print(tally.summary(ids, self.url))

    def from_file(self, path: Path, layout: TableOptions) -> None:
        table = read_file(path, layout)
        if self.name is not None:
            if len(table.series) > 1:
                raise InvalidError(f"--id names one series, and the file has {len(table.series):,}")
            table = replace(table, series=[replace(table.series[0], id=checked_id(self.name))])
        if self.is_dry:
            print(*table.understood.lines(), sep="\n")
        settings = Settings.model_validate(self._shared_by(table.series) | self._given())
        table = checked(table, settings)
        if self.is_dry:
            print(*reports.preview(table.series, settings), sep="\n")
            return
        tally = reports.Tally(lambda position: f"on line {table.line_of(cast(int, position)):,}")
        with progress("Importing", sum(len(each.history.stamps) for each in table.series)) as bar:
            for frame, targets in frames.uploads_of(table.series, settings.timezone):
                tally.add(self.client.observe(frame, targets=targets, settings=self._given(), progress=bar.advance))
        for each in table.series:
            if each.future:
                planned = {
                    frames.column_name(k): v for k, v in each.future.values.items() if k not in settings.past_covariates
                }
                if planned:
                    self.client.plan(
                        each.id, {"ds": frames.times_of(each.future.stamps, each.future.is_local), **planned}
                    )
        self._finish(tally, [each.id for each in table.series])

    def from_query(self, url: str, expression: str, start: str, end: str | None) -> None:
        now = time.time_ns() // 1000
        query = RangeQuery(url, expression, DEFAULT_STEP, self._moment(start, now), self._moment(end, now), self.name)
        if query.start >= query.end:
            raise InvalidError("--start must be before --end")
        step = self.settings.step
        if step is None:  # keep the step that remote write may have given these series
            newest = query._replace(start=query.end - 2 * DEFAULT_STEP.length).fetch()
            declared = self._declared(series_id for frame in newest for series_id in frame["unique_id"][:1])
            step = Step.parse(declared["freq"]) if "freq" in declared else DEFAULT_STEP
        query, ids = query._replace(step=step), dict[str, int]()
        tally = reports.Tally(lambda label: f"of {label}")
        with progress("Importing", len(query.pages())) as bar:
            for page in query.fetch():
                for series_id, count in page["unique_id"].value_counts(sort=False).items():
                    ids[str(series_id)] = ids.get(str(series_id), 0) + count
                kinds = page["unique_id"].map({key: settings_of(key, step).get("kind", "") for key in ids})
                for _, frame in (
                    () if self.is_dry else page.set_index(page["unique_id"].to_numpy()).groupby(kinds.to_numpy())
                ):
                    tally.add(self.client.observe(frame, settings=settings_of(frame.index[0], step) | self._given()))
                bar.advance(1)
        if not ids:
            raise InvalidError("the query matches nothing in that range; try it in Prometheus, or change --start")
        if self.is_dry:
            print(
                f"{len(ids):,} series at a step of {step}:",
                *(f"  {k}: {n:,} samples" for k, n in ids.items()),
                sep="\n",
            )
            print("Nothing was sent.")
        else:
            self._finish(tally, list(ids))

    def _moment(self, text: str | None, now: int) -> int:
        """A time, or a duration before now."""
        if text is None:
            return now
        if text[-1:].isalpha() and ":" not in text:
            return now - Step.parse(text).length
        stamp, is_local = parse_stamp(text)
        return int(from_wall(np.array([stamp]), self.settings.timezone)[0]) if is_local else stamp
