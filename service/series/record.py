"""All that is kept of a series."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Shape, State
from motecast.service.series.columns import Columns
from motecast.service.series.rows import NO_ROWS, Rows
from motecast.service.series.settings import Settings
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.holidays import holidays_during
from motecast.service.timeline.zones import UTC

HOLIDAY_INPUT = "public_holiday"


class Input(NamedTuple):
    """One covariate column of the model, and where it comes from."""

    name: str
    column: int | None  # None for the holiday calendar
    level: int | None = None


@dataclass(frozen=True)
class Definition:
    """The part of a series that seldom changes."""

    settings: Settings = field(default_factory=Settings)
    columns: Columns = ()
    grid: Grid | None = None  # None until there are two stamps or a declared step
    fingerprint: str = ""  # of the model that wrote the state
    trimmed_steps: int = 0  # the steps that have left the log for the snapshot
    trimmed_until: int | None = None  # the newest stamp among them
    planned: dict[str, dict[int, float | str]] = field(default_factory=dict)  # future covariates, by stamp

    @cached_property
    def phase(self) -> int:
        """How far the grid lies after that of `common`. Local clocks and holidays do not allow such a shift."""
        return self.grid.offset if self.grid and self.grid.zone == UTC and not self.settings.holidays else 0

    @cached_property
    def common(self) -> "Definition":
        """Without what is one series' own. Series whose rows are read alike share this one object."""
        grid = self.grid and replace(self.grid, offset=self.grid.offset - self.phase)
        return _shared(self.settings, self.columns, grid, self.fingerprint)

    @cached_property
    def target_columns(self) -> list[int]:
        """By name, so that the order of arrival does not matter."""
        named = sorted((column.name, i) for i, column in enumerate(self.columns) if column.role == "target")
        return [i for _, i in named]

    @cached_property
    def inputs(self) -> list[Input]:
        inputs = [Input(name, i, level) for i, column in enumerate(self.columns) for name, level in column.inputs()]
        if self.settings.holidays:
            inputs.append(Input(HOLIDAY_INPUT, None))
        return sorted(inputs, key=lambda each: each.name)

    @cached_property
    def shape(self) -> Shape:
        settings = self.settings
        implied = self.grid.step.cycles if self.grid else ()
        return Shape(
            cycles=implied if settings.cycles is None else settings.cycles,
            targets=tuple(self.columns[i].name for i in self.target_columns),
            covariates=tuple(each.name for each in self.inputs),
            past_only=tuple(
                each.name
                for each in self.inputs
                if each.column is not None and self.columns[each.column].name in settings.past_covariates
            ),
            baselines=tuple(sorted(f"{column.name}={column.baseline}" for column in self.columns if column.levels)),
            signed=settings.lower is not None and settings.lower < 0,
            searches=settings.cycles is None,
        )

    def basis(self) -> dict[str, object]:
        """What a state rests on, by the name that users know it by. If any of it changes, the state is void."""
        settings = self.settings
        return {
            "model": self.fingerprint,
            "step or zone": self.grid,
            "set of targets or covariates": (len(self.columns), self.shape.targets, self.shape.covariates),
            "configuration": (
                self.shape,
                settings.aggregate,
                settings.gaps,
                settings.kind == "counter",
                settings.holidays,
            ),
        }

    def steps_of(self, stamps: Integers) -> Integers:
        assert self.grid
        return self.grid.steps_of(stamps)

    def covariates_at(self, steps: Integers, values: Floats) -> Floats:
        """The model's covariates [step, input] from the log's columns [step, column]."""
        covariates = np.empty((len(steps), len(self.inputs)))
        for i, (_, column, level) in enumerate(self.inputs):
            if column is None:
                assert self.grid and self.settings.holidays
                covariates[:, i] = holidays_during(self.grid, steps, self.settings.holidays)
            elif level is None:
                covariates[:, i] = values[:, column]
            else:
                covariates[:, i] = np.where(np.isnan(values[:, column]), np.nan, values[:, column] == level)
        return covariates


_shared = lru_cache(maxsize=4096)(Definition)


class Progress(NamedTuple):
    """Everything that the rows up to some point have left behind."""

    carry: Floats  # of the stepping: the open step and a counter's last reading
    state: State


class Tally(NamedTuple):
    """Where the log stands, so that an in-order update need not read it."""

    rows: int = 0
    steps: int = 0  # that have rows
    fresh_rows: int = 0  # appended since the log was last rewritten
    newest_stamp: int = 0
    newest_step: int = 0


class Series(NamedTuple):
    id: str
    definition: Definition = Definition()
    tally: Tally = Tally()
    progress: Progress | None = None  # None until there is a grid and a row
    anomaly_score: float = np.nan  # of the newest step
    version: int = 0  # only ever grows; 0 for a series that is not stored
    token: bytes = b""  # names the stored version for compare-and-set
    tail_check: int = 0  # of the rows appended since the log was last rewritten, as they are stored
    is_damaged: bool = False  # its stored state or snapshot is lost, and the next write must replace it


class Log(NamedTuple):
    """The newest rows, and the progress before them, from which late points and corrections replay."""

    rows: Rows = NO_ROWS
    snapshot: Progress | None = None
