"""Feeding histories to a model, and forecasting at chosen steps along the way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from motecast.service.catalogue import Catalogue
from motecast.service.engine.local import LocalFleet
from motecast.service.errors import MotecastError
from motecast.service.offline.histories import History
from motecast.service.series.draft import Edit
from motecast.service.series.outlook import Answer, Question
from motecast.service.series.planning import Change
from motecast.service.series.record import Definition

# Series are replayed in groups, so that memory does not grow with the file.
_GROUP_ROWS = 50_000
_GROUP_SERIES = 256


class Stop(NamedTuple):
    """A forecast to make once every step up to `cutoff` has been seen."""

    cutoff: int
    question: Question


class Tour(NamedTuple):
    history: History
    stops: Sequence[Stop]  # in order


class Visit(NamedTuple):
    history: History
    cutoff: int
    answer: Answer | MotecastError


def _groups(tours: Sequence[Tour]) -> Iterator[Sequence[Tour]]:
    start = rows = 0
    for end, tour in enumerate(tours, start=1):
        rows += len(tour.history.rows)
        if rows >= _GROUP_ROWS or end - start == _GROUP_SERIES or end == len(tours):
            yield tours[start:end]
            start, rows = end, 0


def opening(history: History, model: str) -> Edit:
    """Declare the settings, and the columns, so that a level which first occurs later is a valid future."""
    settings = history.definition.settings.changed({"model": model})
    return lambda blank, _: replace(blank, definition=Definition(settings, history.definition.columns))


def replay(tours: Sequence[Tour], catalogue: Catalogue, model: str, advance: Callable[[int], None]) -> Iterator[Visit]:
    """Each series' forecasts in turn. Reports the number of forecasts made as it goes."""
    for group in _groups(tours):
        fleet = LocalFleet(catalogue)
        visits: dict[str, list[Visit]] = {tour.history.id: [] for tour in group}
        for turn in range(max(len(tour.stops) for tour in group)):
            due = [tour for tour in group if turn < len(tour.stops)]
            changes: dict[str, list[Change]] = {}
            for history, stops in due:
                rows = history.between(stops[turn - 1].cutoff if turn else None, stops[turn].cutoff)
                changes[history.id] = [rows] if turn else [opening(history, model), rows]
            for outcome in (outcome for outcomes in fleet.change(changes).values() for outcome in outcomes):
                if isinstance(outcome, MotecastError):
                    raise outcome
            answers = fleet.ask({history.id: stops[turn].question for history, stops in due})
            for history, stops in due:
                visits[history.id].append(Visit(history, stops[turn].cutoff, answers[history.id]))
            advance(len(due))
        yield from (visit for each in visits.values() for visit in each)
