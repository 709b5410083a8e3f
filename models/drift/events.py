"""The recent events of a series, newest last."""

import numpy as np

from motecast.models.arrays import Records
from motecast.models.kernels import kernel

KINDS = ("level", "volatility", "dynamics", "season", "covariate_effect", "covariate_shift")
LEVEL, VOLATILITY, DYNAMICS, SEASON, COVARIATE_EFFECT, COVARIATE_SHIFT = range(len(KINDS))
MOST_EVENTS = 24

EVENT = np.dtype(
    [
        ("serial", "i4"),  # from 1; 0 marks an empty place
        ("kind", "i2"),
        ("channel", "i2"),  # targets first, then covariates
        ("onset", "i8"),  # steps
        ("detected", "i8"),
        ("before", "f8"),  # the quantity that changed, in its own units
        ("after", "f8"),
    ]
)


@kernel
def record(events: Records, kind: int, channel: int, onset: int, detected: int, before: float, after: float) -> None:
    serial = events[-1].serial + 1
    for i in range(len(events) - 1):
        events[i] = events[i + 1]
    event = events[-1]
    event.serial, event.kind, event.channel = serial, kind, channel
    event.onset, event.detected, event.before, event.after = onset, detected, before, after


@kernel
def withdraw(events: Records, channel: int, since: int) -> None:
    """Take back a channel's events from the step `since` on, once a better account of them is at hand."""
    for i in range(len(events)):
        if events[i].serial and events[i].channel == channel and events[i].detected >= since:
            for later in range(i, 0, -1):
                events[later] = events[later - 1]
            events[0].serial = 0


@kernel
def has_recent(events: Records, kind: int, channel: int, change: float, since: int) -> bool:
    for event in events:
        is_alike = event.kind == kind and event.channel == channel and (event.after - event.before) * change > 0
        if event.serial and is_alike and event.detected >= since:
            return True
    return False
