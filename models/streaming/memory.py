"""Where the parts of the streaming model's memory lie in a state's buffer."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.filter import Prior
from motecast.models.forecaster import Shape
from motecast.models.kernels import kernel
from motecast.models.layouts import AXES, STOP, Parts, cube, matrix, places_of, vector
from motecast.models.narrow import Narrows
from motecast.models.streaming import chi, covariates, effects, partners, terms
from motecast.models.streaming.covariates import COLUMN
from motecast.models.streaming.effects import LINKS, TARGET, Effects
from motecast.models.streaming.geometry import geometry_of
from motecast.models.streaming.partners import SIGNALS, Partners
from motecast.models.streaming.sketch import SKETCH

# Raise this when the buffer's layout or meaning changes: stored states are then rebuilt from their logs.
LAYOUT = 2

_PARTNERS_AT, _EFFECTS_AT = 5, 9  # among the parts


class Layout(NamedTuple):
    """All that kernels need to know of a shape."""

    places: Integers
    geometry: Records  # [1]
    terms: Integers
    covariates: int
    period: int  # of the covariates' profiles
    prior: Prior  # of χ
    effect_prior: Prior

    @property
    def size(self) -> int:
        return int(self.places[-1, STOP])


class Memory(NamedTuple):
    """Views into one buffer. The first axis of each is the target."""

    signals: Floats  # [target, signal]
    signal_steps: Integers  # when they were given off
    particles: Singles  # single precision halves what each update writes
    sketches: Records
    tables: Narrows


def _core_parts(targets: int, table_size: int) -> Parts:
    width = filter.particle_width(len(chi.FEATURE_NAMES) + partners.heard_by_each(targets))
    return [
        ("f8", (targets, SIGNALS)),
        ("i8", (targets,)),
        ("f4", (targets, chi.PARTICLES, width)),
        (SKETCH, (targets,)),
        ("u4", (targets, table_size)),
    ]


def _partner_parts(targets: int) -> Parts:
    return [
        ("i8", (targets, partners.heard_by_each(targets) if targets else 0)),
        ("f8", (targets, 2)),
        ("f4", (targets + 1, SIGNALS * targets)),
        ("f4", (partners.SPEEDS, targets, targets)),
    ]


def _effect_parts(targets: int, count: int, features: int, period: int) -> Parts:
    width = filter.particle_width(features)
    return [
        (TARGET, (targets,)),
        (COLUMN, (targets, count + LINKS)),
        ("f8", (targets, min(period, covariates.MOST_CELLS), count + LINKS + 1)),
        ("f8", (targets, LINKS, count)),
        ("f4", (targets, LINKS, effects.PARTICLES + 1, width)),
    ]


def terms_in(shape: Shape) -> list[terms.Term]:
    return terms.terms_of([name in shape.past_only for name in shape.covariates])


@lru_cache(maxsize=256)
def layout_of(shape: Shape, adapts: bool) -> Layout:
    """What a series does not need takes no room."""
    targets, count, period = len(shape.targets), len(shape.covariates), shape.main_cycle or 1
    geometry, fitted = geometry_of(shape.cycles, shape.searches), terms_in(shape)
    parts = (
        *_core_parts(targets, int(geometry["size"][0])),
        *_partner_parts(targets if targets > 1 else 0),
        *_effect_parts(targets if count else 0, terms.columns_for(count), len(fitted), period),
    )
    prior = chi.prior_of(partners.heard_by_each(targets), adapts=adapts)
    return Layout(
        places_of(parts), geometry, terms.table_of(fitted), count, period, prior, terms.prior_of(fitted, count)
    )


@kernel
def memory_of(buffer: Floats, layout: Layout) -> Memory:
    at = layout.places
    return Memory(
        matrix(buffer, at[0], np.float64),
        vector(buffer, at[1], np.int64),
        cube(buffer, at[2], np.float32),
        vector(buffer, at[3], SKETCH),
        matrix(buffer, at[4], np.uint32),
    )


@kernel
def partners_of(buffer: Floats, layout: Layout) -> Partners:
    at = layout.places[_PARTNERS_AT:]
    return Partners(
        matrix(buffer, at[0], np.int64),
        matrix(buffer, at[1], np.float64),
        matrix(buffer, at[2], np.float32),
        cube(buffer, at[3], np.float32),
    )


@kernel
def effects_of(buffer: Floats, layout: Layout) -> Effects:
    at = layout.places[_EFFECTS_AT:]
    return Effects(
        vector(buffer, at[0], TARGET),
        matrix(buffer, at[1], COLUMN),
        cube(buffer, at[2], np.float64),
        cube(buffer, at[3], np.float64),
        vector(buffer, at[4], np.float32).reshape(at[4, AXES], LINKS, at[4, AXES + 2], at[4, AXES + 3]),
        layout.terms,
        layout.covariates,
        layout.period,
    )
