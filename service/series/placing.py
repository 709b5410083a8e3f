"""Choosing a series' grid from its settings and its stamps."""

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.series.merging import starts_of_runs
from motecast.service.series.record import Definition
from motecast.service.series.retention import KEPT_STEPS
from motecast.service.timeline.anchors import anchored_to_calendar, anchored_to_readings
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.inference import JITTER, infer_step


def grid_for(definition: Definition, stamps: Integers) -> Grid | None:
    """The grid that the settings declare or the newest stamps show."""
    settings, zone = definition.settings, definition.settings.timezone
    stamps = stamps[starts_of_runs(stamps)][-KEPT_STEPS:]
    if len(stamps) < (1 if settings.step else 2):
        return None
    step = settings.step or infer_step(stamps, zone, business_days=settings.gaps == "missing")
    is_crowded = len(stamps) > 2 and np.median(np.diff(stamps)) < 0.6 * step.length
    anchored = anchored_to_calendar if settings.aggregate or (settings.step and is_crowded) else anchored_to_readings
    grid, current = anchored(step, stamps, zone), definition.grid
    # A new grid costs the snapshot, so jitter in the anchor is not a reason for one.
    return current if definition.trimmed_steps and current and _is_much_the_same(current, grid, stamps[-1:]) else grid


def _is_much_the_same(one: Grid, other: Grid, stamps: Integers) -> bool:
    if (one.step, one.zone, one.gathers) != (other.step, other.zone, other.gathers):
        return False
    marks = other.stamps_of(other.steps_nearest(stamps))
    apart = np.abs(one.stamps_of(one.steps_nearest(marks)) - marks).max()
    # Calendar steps are labelled by their dates, which any shift could change.
    return bool(apart <= (JITTER / 2 * one.step.length if one.step.unit == "microsecond" else 0))
