"""Typed arrays that lie in one flat buffer, which kernels cut up themselves: a batch then costs one call."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motecast.models.arrays import Floats, Integers
from motecast.models.kernels import kernel

Parts = Sequence[tuple[DTypeLike, tuple[int, ...]]]

# A part's place: its first word, its last plus one, its bytes, and then its dimensions.
START, STOP, _BYTES, AXES = range(4)
_MOST_AXES = 4


def places_of(parts: Parts) -> Integers:
    places, start = np.zeros((len(parts), AXES + _MOST_AXES), np.int64), 0
    for place, (dtype, shape) in zip(places, parts, strict=True):
        size = math.prod(shape) * np.dtype(dtype).itemsize
        place[: AXES + len(shape)] = start, start + -(-size // 8), size, *shape
        start = place[STOP]
    return places


@kernel
def vector(buffer: Floats, place: Integers, dtype: Any) -> NDArray[Any]:
    viewed: NDArray[Any] = buffer[place[START] : place[STOP]].view(np.uint8)[: place[_BYTES]].view(dtype)
    return viewed


@kernel
def matrix(buffer: Floats, place: Integers, dtype: Any) -> NDArray[Any]:
    return vector(buffer, place, dtype).reshape(place[AXES], place[AXES + 1])


@kernel
def cube(buffer: Floats, place: Integers, dtype: Any) -> NDArray[Any]:
    return vector(buffer, place, dtype).reshape(place[AXES], place[AXES + 1], place[AXES + 2])
