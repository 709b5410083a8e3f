"""From series to their sample paths, in batches, within each series' declared support."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from types import MappingProxyType
from typing import Any, NamedTuple

from torch import Tensor

from motecast.models.drift.monitored import Monitored
from motecast.models.errors import ModelError
from motecast.models.forecaster import Forecaster, Future, Shape
from motecast.service.catalogue import Catalogue
from motecast.service.errors import InvalidError, MotecastError, NotReadyError, TooLargeError
from motecast.service.limits import MAX_FORECAST_NUMBERS, MAX_FORECAST_STEPS, MAX_SERIES_FORECAST_STEPS
from motecast.service.series import cards, status
from motecast.service.series.futures import Assumed, future_of
from motecast.service.series.horizons import Span
from motecast.service.series.record import Series
from motecast.service.series.settings import Settings
from motecast.service.timeline.step import Step

Answer = dict[str, Any]


class Outlook(NamedTuple):
    series: Series
    span: Span
    paths: Tensor  # [target, step, path]
    drift: dict[str, Any]
    notes: list[str]


class JointReading(ABC):
    """A way to read outlooks that is cheaper for many at once."""

    @abstractmethod
    def read_all(self, outlooks: Sequence[Outlook], paths: Tensor) -> list[Answer]:
        """For series of one shape, whose paths are [series, target, step, path]."""

    def __call__(self, outlook: Outlook) -> Answer:
        return self.read_all([outlook], outlook.paths[None])[0]


class Question(NamedTuple):
    horizon: int | Step
    read: Callable[[Outlook], Answer]
    future: Assumed = MappingProxyType({})
    among: int = 1  # the series that share one call
    numbers: int = 1  # in the answer, for each step

    def check_size(self, steps: int) -> None:
        limit = min(MAX_FORECAST_STEPS, self.among * MAX_SERIES_FORECAST_STEPS, MAX_FORECAST_NUMBERS // self.numbers)
        if self.among * steps > limit:
            raise TooLargeError(
                f"this call asks for {self.among * steps:,} steps over all its series and targets, and the limit for "
                f"such a call is {limit:,}; ask for less at a time"
            )


class _Ready(NamedTuple):
    position: int
    series: Series
    read: Callable[[Outlook], Answer]
    span: Span
    future: Future
    notes: list[str]


def _check_ready(series: Series) -> None:
    if series.progress is None:
        need = "a second observation to show its step, or a freq setting" if series.tally.rows else "observations"
        raise NotReadyError(f"series {series.id!r} needs {need} before it can be forecast")
    if not cards.fewest_values(series):
        settings = series.definition.settings
        cause = "a target has only nulls so far"
        if settings.aggregate or settings.kind == "counter":
            cause = "its first step is still open, and closes when a later observation arrives"
        raise NotReadyError(f"series {series.id!r} has no value to forecast from: {cause}")


def _caveats(series: Series, horizon: int) -> list[str]:
    """What the reader should know when a forecast rests on too little."""
    seen, main = cards.fewest_values(series), series.definition.shape.main_cycle
    if seen < cards.WARM_AFTER:
        return [f"This forecast rests on only {seen} value{'s' * (seen > 1)}; treat it as a rough guess."]
    if main and seen < main:
        return [f"The {seen} values so far are less than one cycle of {main} steps, so its pattern is not yet known."]
    if seen < horizon:
        return [f"This forecast looks {horizon} steps ahead from only {seen} values; its far end is a rough guess."]
    return []


def _within_support(paths: Tensor, settings: Settings) -> Tensor:
    if settings.kind == "count":
        paths = paths.round().clamp_min(0).add_(0.0)
    elif settings.kind == "counter":
        paths = paths.clamp_min(0)
    if settings.lower is not None or settings.upper is not None:
        paths = paths.clamp(settings.lower, settings.upper)
    return paths


def answer_all(
    asked: Sequence[tuple[Series, Question]], catalogue: Catalogue, now: int
) -> list[Answer | MotecastError]:
    """Answer each question about its series. One that cannot be answered costs no other."""
    answers: dict[int, Answer | MotecastError] = {}
    alike = defaultdict[tuple[Monitored, int, Shape], list[_Ready]](list)
    for position, (series, question) in enumerate(asked):
        try:
            _check_ready(series)
            model, notes = catalogue.get(series.definition.settings.model), list[str]()
            span, future = future_of(series, question.horizon, question.future, notes)
            question.check_size(len(span.steps) * len(series.definition.shape.targets))
        except MotecastError as error:
            answers[position] = error
        else:
            ready = _Ready(position, series, question.read, span, future, notes + _caveats(series, len(span.steps)))
            alike[model, len(span.steps), series.definition.shape].append(ready)
    for (model, horizon, shape), group in alike.items():
        size = model.series_per_call(shape, horizon)
        batches = [group[start : start + size] for start in range(0, len(group), size)]
        # Torch and numpy give up the GIL. But a series that fills a batch alone may take hundreds of megabytes.
        with ThreadPoolExecutor(2) if len(batches) > 1 and size > 1 else nullcontext() as threads:
            for found in (threads.map if threads else map)(partial(_answer_batch, model, now=now), batches):
                answers |= found
    return [answers[position] for position in range(len(asked))]


def _answer_batch(model: Forecaster, batch: list[_Ready], now: int) -> dict[int, Answer | MotecastError]:
    states = [progress.state for ready in batch if (progress := ready.series.progress)]
    try:
        # In one copy, or each series' answer would wait for a GPU in turn.
        all_paths = model.paths(states, [ready.future for ready in batch]).cpu()
    except ModelError as error:
        if len(batch) == 1:
            return {batch[0].position: InvalidError(str(error))}
        return {key: value for ready in batch for key, value in _answer_batch(model, [ready], now).items()}
    answers: dict[int, Answer | MotecastError] = {}
    for (read, definition), members in groupby(batch, lambda ready: (ready.read, ready.series.definition.common)):
        run = list(members)
        paths = _within_support(all_paths[len(answers) : len(answers) + len(run)], definition.settings)
        outlooks = [
            Outlook(ready.series, ready.span, paths[i], status.brief_drift(ready.series, now), ready.notes)
            for i, ready in enumerate(run)
        ]
        found = read.read_all(outlooks, paths) if isinstance(read, JointReading) else _read_each(read, outlooks)
        answers.update(zip((ready.position for ready in run), found, strict=True))
    return answers


def _read_each(read: Callable[[Outlook], Answer], outlooks: list[Outlook]) -> Iterator[Answer | MotecastError]:
    for outlook in outlooks:
        try:
            yield read(outlook)
        except MotecastError as error:
            yield error
