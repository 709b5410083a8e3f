"""Where the parts of the streaming model's memory lie in a state's buffer."""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.forecaster import Shape, State
from motecast.models.streaming.chi import FEATURE_NAMES, PARTICLES
from motecast.models.streaming.profiles import geometry_of
from motecast.models.streaming.sketch import SKETCH

# Raise this when the buffer's layout or meaning changes: stored states are then rebuilt from their logs.
LAYOUT = 1

_WIDTH = filter.particle_width(len(FEATURE_NAMES))
_PARTICLES_END = 1 + PARTICLES * _WIDTH // 2
_SKETCH_END = _PARTICLES_END + SKETCH.itemsize // 8


class Memory(NamedTuple):
    """Views into one buffer."""

    last_innovation: Floats  # [1]
    particles: Singles  # single precision halves what each update writes
    sketches: Records  # [1]
    tables: Floats
    geometry: Integers


def buffer_size(shape: Shape) -> int:
    return _SKETCH_END + geometry_of(shape.cycles)[1]


def memory_of(state: State) -> Memory:
    buffer = state.buffer
    return Memory(
        buffer[:1],
        buffer[1:_PARTICLES_END].view(np.float32).reshape(PARTICLES, _WIDTH),
        buffer[_PARTICLES_END:_SKETCH_END].view(SKETCH),
        buffer[_SKETCH_END:],
        geometry_of(state.shape.cycles)[0],
    )
