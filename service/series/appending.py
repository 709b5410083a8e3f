"""Planning plain in-order updates, which need no log. Series that are alike share each call to numpy."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Integers
from motecast.models.drift.monitored import Monitored
from motecast.service.catalogue import Catalogue
from motecast.service.errors import MotecastError
from motecast.service.series import columns, retention
from motecast.service.series.delivery import Delivery, Receipt, is_absent
from motecast.service.series.merging import as_stored
from motecast.service.series.planning import YOUNG_ROWS, Change, Outcome, Plan, Stage
from motecast.service.series.record import Definition, Progress, Series, Tally
from motecast.service.series.rows import LOCAL, Rows
from motecast.service.series.stepping import step_each_through
from motecast.service.timeline.inference import JITTER
from motecast.service.timeline.zones import UTC, readings_of


class _Candidate(NamedTuple):
    series: Series
    progress: Progress
    deliveries: list[Delivery]


def plan_appends(
    known: Mapping[str, Series], changes: Mapping[str, Sequence[Change]], catalogue: Catalogue, now: int
) -> dict[str, Plan]:
    """The plans of the series whose changes are plain updates. The others are left out."""
    alike = defaultdict[Hashable, list[_Candidate]](list)
    for series_id, each in changes.items():
        series = known[series_id]
        deliveries = [change for change in each if isinstance(change, Delivery) and len(change.stamps)]
        if series.progress and series.tally.rows >= YOUNG_ROWS and len(deliveries) == len(each) > 0:
            form = deliveries[0].form()
            if len(deliveries) == 1 or all(delivery.form() == form for delivery in deliveries):
                alike[id(series.definition.common), form].append(_Candidate(series, series.progress, deliveries))
    plans = []
    for group in alike.values():
        definition = group[0].series.definition.common
        if (model := catalogue.find(definition.settings.model)) and model.fingerprint == definition.fingerprint:
            plans += _plans_of(definition, model, group, now)
    return {plan.before.id: plan for plan in plans}


def _plans_of(definition: Definition, model: Monitored, group: list[_Candidate], now: int) -> list[Plan]:
    rows = _rows_of(definition, Delivery.joined([each for _, _, deliveries in group for each in deliveries]))
    if rows is None:  # one series' odd row must not send the others to their logs
        halves = (group[: len(group) // 2], group[len(group) // 2 :]) if len(group) > 1 else ()
        return [plan for half in halves for plan in _plans_of(definition, model, half, now)]
    lengths = [sum([len(each.stamps) for each in deliveries]) for _, _, deliveries in group]
    shifted = rows.stamps - np.array([series.definition.phase for series, _, _ in group]).repeat(lengths)
    steps = definition.steps_of(shifted)
    placed = list(zip(rows.stamps.tolist(), steps.tolist(), _are_on_grid(definition, shifted, steps), strict=True))
    plans, taken, spans, end = [], [], [], 0
    for series, progress, deliveries in group:
        start, receipts = end, list[Outcome]()
        for delivery in deliveries:
            end += len(delivery.stamps)
            receipts.append(Receipt(len(delivery.stamps), newest_stamp=placed[end - 1][0]))
        if tally := _grown(series.definition, series.tally, placed[start:end], now):
            plans.append(Plan(series, receipts, series.definition, tally, appended=rows[start:end], model=model))
            taken.append(progress)
            spans.append((start, end))
    if not plans:
        return []
    carries, observations, ends = step_each_through(definition, [each.carry for each in taken], spans, rows, steps)
    for i, (start, stop) in enumerate(pairwise([0, *ends])):
        plans[i].stage = Stage(taken[i].state, observations, start, stop, carries[i].copy())
    return plans


def _rows_of(definition: Definition, delivery: Delivery) -> Rows | None:
    """The delivery as rows, if it has the definition's own columns and unambiguous stamps."""
    if not _has_known_columns(definition, delivery):
        return None
    stamps, zone = delivery.stamps, definition.settings.timezone
    if zone != UTC and (delivery.tags & LOCAL).any():
        first, second = readings_of(stamps, zone)
        if (first != second).any():
            return None
        stamps = np.where(delivery.tags & LOCAL, first, stamps)
    return Rows.of(stamps, delivery.tags, as_stored(columns.values_of(definition.columns, delivery)))


def _has_known_columns(definition: Definition, delivery: Delivery) -> bool:
    if not delivery.covariates and tuple(delivery.targets) == definition.shape.targets[:1]:
        return not np.count_nonzero(is_absent(next(iter(delivery.targets.values()))))
    try:
        is_whole = columns.without_misfits(definition.columns, delivery, Receipt()) is delivery
        return is_whole and columns.extended(definition.columns, delivery) is definition.columns
    except MotecastError:
        return False


def _are_on_grid(definition: Definition, stamps: Integers, steps: Integers) -> list[bool]:
    grid, settings = definition.grid, definition.settings
    assert grid
    if settings.aggregate and settings.freq:
        return [True] * len(stamps)
    tolerance = JITTER * grid.step.length if grid.step.unit == "microsecond" else 0
    return [abs(offset) <= tolerance for offset in (stamps - grid.stamps_of(steps)).tolist()]


def _grown(definition: Definition, tally: Tally, placed: list[tuple[int, int, bool]], now: int) -> Tally | None:
    """The tally after some rows, or None unless they plainly continue the series and its log can stay unread."""
    grid, settings = definition.grid, definition.settings
    assert grid
    is_event, (rows, steps, fresh_rows, last_stamp, last_step) = settings.aggregate is not None, tally
    for stamp, step, is_on_grid in placed:
        if stamp <= last_stamp or step < last_step + (not is_event) or not is_on_grid:
            return None
        # A gap may show that the step is longer than inferred, needs filling, or be a wrong clock's doing.
        if step > last_step + 1 and (
            not settings.freq or settings.gaps == "zero" or grid.gathers != is_event or stamp > now
        ):
            return None
        last_stamp, last_step, steps = stamp, step, steps + (step > last_step)
    grown = Tally(rows + len(placed), steps, fresh_rows + len(placed), last_stamp, last_step)
    has_doubled = grown.rows.bit_length() > rows.bit_length() and not definition.trimmed_steps
    return None if has_doubled or retention.is_due(grown) else grown
