"""The frame: what turns a series' values into the network's units and back, and bounds what the series can be."""

from motecast.models.arrays import Floats
from motecast.models.bounds import clipped
from motecast.models.kernels import kernel

FRAME_WIDTH = 5
CENTRE, SCALE, FLOOR, WHOLE, RESTING = range(FRAME_WIDTH)
LARGEST_FEATURE = 2e4


@kernel
def scaled(value: float, frame: Floats) -> float:
    return clipped(value / frame[SCALE], LARGEST_FEATURE)


@kernel
def placed(value: float, frame: Floats) -> float:
    return scaled(value - frame[CENTRE], frame)
