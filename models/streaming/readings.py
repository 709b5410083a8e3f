"""The network's inputs for many origins."""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Record, Records, Singles
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows
from motecast.models.streaming.ahead import read_ahead
from motecast.models.streaming.features import AHEAD, ORIGIN
from motecast.models.streaming.frame import FRAME_WIDTH
from motecast.models.streaming.lags import read_lags, read_laps
from motecast.models.streaming.origin import read_origin
from motecast.models.streaming.sketch import WORK, read_frame


class Readings(NamedTuple):
    frames: Floats  # [origin, FRAME_WIDTH]
    origins: Records  # [origin]
    aheads: Records  # [origin, step]
    work: Records  # [1]

    @classmethod
    def blank(cls, origins: int, steps: int) -> "Readings":
        aheads = np.zeros((origins, steps), AHEAD)
        return cls(np.zeros((origins, FRAME_WIDTH)), np.zeros(origins, ORIGIN), aheads, np.zeros(1, WORK))

    def features(self) -> tuple[Singles, Singles]:
        """Of the origins [origin, feature], and of the steps [origin, step, feature]."""
        return self.origins[:, None].view(np.float32), self.aheads[:, :, None].view(np.float32)


@kernel
def read(
    sketch: Record, tables: Narrows, geometry: Record, steps: Integers, clocks: Integers, readings: Readings, row: int
) -> None:
    """Fill one row of `readings` for the given future steps."""
    frame, origin, work = readings.frames[row], readings.origins[row], readings.work[0]
    read_frame(sketch, frame)
    read_origin(sketch, frame, origin, work)
    read_lags(sketch, tables, geometry, frame, origin, work)
    for i in range(len(steps)):
        read_ahead(sketch, tables, geometry, frame, origin, steps[i], clocks[i], readings.aheads[row, i], work)
        read_laps(sketch, tables, geometry, frame, clocks[i], readings.aheads[row, i])
