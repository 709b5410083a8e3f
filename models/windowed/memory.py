"""The layout of a windowed model's state."""

import math
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.filter import Prior, particle_width, start
from motecast.models.windowed.design import Design
from motecast.models.windowed.scan import TRACKER

LAYOUT = 1  # raise it when the layout or its meaning changes, so that stored series replay
PARTICLES = 20


class Memory(NamedTuple):
    """Views of one flat buffer."""

    newest_step: Floats  # [1]; NaN before the first
    been_negative: Floats  # [target]
    trackers: Floats  # [channel, TRACKER]
    window: Floats  # [step, channel]; the end of the tape, NaN before a channel's first value
    particles: Floats  # [target, particle, column]


def _shapes(design: Design) -> list[tuple[int, ...]]:
    targets = len(design.targets)
    particles = (targets, PARTICLES, particle_width(len(design.feature_names)))
    return [(1,), (targets,), (design.channels, TRACKER), (design.window, design.channels), particles]


def memory_of(design: Design, buffer: Floats) -> Memory:
    views, used = [], 0
    for shape in _shapes(design):
        views.append(buffer[used : used + math.prod(shape)].reshape(shape))
        used += views[-1].size
    return Memory(*views)


def blank_buffer(design: Design) -> Floats:
    buffer = np.zeros(sum(map(math.prod, _shapes(design))))
    memory = memory_of(design, buffer)
    memory.newest_step[:] = memory.window[:] = np.nan
    return buffer


def fresh_particles(prior: Prior) -> Floats:
    particles = np.empty((PARTICLES, particle_width(len(prior.walk_variance))))
    start(particles, prior)
    return particles
