"""Where the parts of the streaming model's memory lie in a state's buffer."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.forecaster import Shape, State
from motecast.models.streaming import chi, covariates, effects, featureless, partners
from motecast.models.streaming.effects import LINKS, Effects
from motecast.models.streaming.partners import SIGNALS, Partners
from motecast.models.streaming.profiles import geometry_of
from motecast.models.streaming.sketch import SKETCH

# Raise this when the buffer's layout or meaning changes: stored states are then rebuilt from their logs.
LAYOUT = 1

Parts = list[tuple[DTypeLike, tuple[int, ...]]]


class Memory(NamedTuple):
    """Views into one buffer. The first axis of each is the target."""

    signals: Floats  # [target, signal]
    signal_steps: Integers  # when they were given off
    particles: Singles  # single precision halves what each update writes
    sketches: Records
    tables: Floats
    windows: Floats
    geometry: Integers  # of the tables; not part of the buffer


def _core_parts(shape: Shape) -> Parts:
    targets = len(shape.targets)
    width = filter.particle_width(len(chi.FEATURE_NAMES) + partners.heard_by_each(targets))
    return [
        ("f8", (targets, SIGNALS)),
        ("i8", (targets,)),
        ("f4", (targets, chi.PARTICLES, width)),
        (SKETCH, (targets,)),
        ("f8", (targets, geometry_of(shape.cycles)[1])),
        ("f8", (targets, featureless.WINDOW)),
    ]


def _partner_parts(targets: int) -> Parts:
    return [
        ("i8", (targets, partners.heard_by_each(targets) if targets else 0)),
        ("f8", (targets, 2)),
        ("f4", (targets + 1, SIGNALS * targets)),
        ("f4", (partners.SPEEDS, targets, targets)),
    ]


def _effect_parts(targets: int, count: int, period: int) -> Parts:
    width = filter.particle_width(count * covariates.lags_for(count or 1))
    return [
        (effects.TARGET, (targets,)),
        (covariates.COLUMN, (targets, count + LINKS)),
        ("f8", (targets, min(period, covariates.MOST_CELLS), count + LINKS + 1)),
        ("f8", (targets, LINKS, count)),
        ("f4", (targets, LINKS, effects.PARTICLES + 1, width)),
    ]


class _Placed(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int


@lru_cache(maxsize=256)
def _layout(shape: Shape) -> tuple[list[list[_Placed]], int]:
    """Where the core, the partners and the effects lie, and the buffer's length. What is not needed takes no room."""
    targets, count = len(shape.targets), len(shape.covariates)
    groups, offset = list[list[_Placed]](), 0
    for parts in (
        _core_parts(shape),
        _partner_parts(targets if targets > 1 else 0),
        _effect_parts(targets if count else 0, count, shape.main_cycle or 1),
    ):
        groups.append([])
        for dtype, dimensions in parts:
            groups[-1].append(_Placed(dimensions, np.dtype(dtype), offset))
            offset += -(-math.prod(dimensions) * np.dtype(dtype).itemsize // 8) * 8
    return groups, offset // 8


def _views(state: State, group: int) -> list[Any]:
    return [np.ndarray(shape, dtype, state.buffer, offset) for shape, dtype, offset in _layout(state.shape)[0][group]]


def blank_state(shape: Shape) -> State:
    return State(shape, np.zeros(_layout(shape)[1]))


def memory_of(state: State) -> Memory:
    return Memory._make((*_views(state, 0), geometry_of(state.shape.cycles)[0]))


_PLAIN = blank_state(Shape())
_NO_PARTNERS, _NO_EFFECTS = Partners._make(_views(_PLAIN, 1)), Effects._make((*_views(_PLAIN, 2), 1))


def partners_of(state: State) -> Partners:
    return Partners._make(_views(state, 1)) if len(state.shape.targets) > 1 else _NO_PARTNERS


def effects_of(state: State) -> Effects:
    return Effects._make((*_views(state, 2), state.shape.main_cycle or 1)) if state.shape.covariates else _NO_EFFECTS
