"""Drift in a file's series: every event of each, and how each is doing at the end."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from motecast.models.drift.events import MOST_EVENTS
from motecast.models.drift.watch import head_of
from motecast.service.catalogue import Catalogue
from motecast.service.engine.entries import STATUSES
from motecast.service.engine.local import LocalFleet
from motecast.service.errors import MotecastError
from motecast.service.offline.histories import History
from motecast.service.offline.replay import opening
from motecast.service.series import cards
from motecast.service.series.cards import Card
from motecast.service.series.telling import events_of
from motecast.service.tables.writer import Line, as_text

# A state keeps only its newest events, so a long history is read off in parts.
_STEPS_A_PART = 1000
_MOST_SHOWN = 5  # events of a series


class Finding(NamedTuple):
    id: str
    card: Card
    events: list[dict[str, Any]]  # newest first


def _finding(history: History, catalogue: Catalogue, model: str, end: int, advance: Callable[[int], None]) -> Finding:
    fleet, events, after = LocalFleet(catalogue), list[dict[str, Any]](), None
    fleet.change({history.id: [opening(history, model)]})
    steps = np.unique(history.steps)
    for until in [*steps[_STEPS_A_PART:-1:_STEPS_A_PART].tolist(), int(steps[-1])]:
        rows, after = history.between(after, until), until
        (outcome,) = fleet.change({history.id: [rows]})[history.id]
        if isinstance(outcome, MotecastError):
            raise outcome
        series = fleet.kept[history.id][0]
        # What the state still holds supersedes what it held before, since an event can be withdrawn.
        kept = events_of(series)
        is_full = kept and series.progress and head_of(series.progress.state)[1]["serial"][-1] >= MOST_EVENTS
        events = kept + [event for event in events if is_full and event["detected"] < kept[-1]["detected"]]
        advance(len(rows.stamps))
    card = cards.card_of(series)
    return Finding(history.id, card._replace(status=cards.status_at(card.status, card.stale_at, end)), events)


def survey(
    histories: Sequence[History], catalogue: Catalogue, model: str, advance: Callable[[int], None]
) -> list[Finding]:
    """Worst first."""
    end = max(int(history.rows.stamps[-1]) for history in histories)
    findings = [_finding(history, catalogue, model, end, advance) for history in histories]
    return sorted(
        findings, key=lambda each: (STATUSES.index(each.card.status), -len(each.events[:1]), -each.card.severity)
    )


def report_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for series_id, card, events in findings:
        record = (
            "" if card.skill is None else f"; skill {card.skill:+.0%} over seasonal naive, coverage {card.coverage:.0%}"
        )
        yield f"{series_id}: {card.status}{record}"
        yield from (f"  {event['onset'][:10]}  {event['text']}" for event in events[:_MOST_SHOWN])
        if len(events) > _MOST_SHOWN:
            yield f"  and {len(events) - _MOST_SHOWN} earlier; --csv lists them all"


def event_lines(findings: Sequence[Finding]) -> Iterator[Line]:
    yield "unique_id", "status", "kind", "subject", "onset", "detected", "size", "text"
    for series_id, card, events in findings:
        for event in events:
            told = (event[name] for name in ("onset", "detected", "size", "text"))
            yield as_text(series_id), card.status, event["kind"], as_text(event["subject"] or ""), *told
