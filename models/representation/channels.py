"""Fitting a series' targets to an encoder's channels."""

from collections.abc import Callable

from torch import Tensor

from motecast.models.errors import ModelError


def readings_for(channels: int, targets: int) -> int:
    """How often an encoder must read a series: one of a single channel reads each target by itself."""
    if channels not in (1, targets):
        raise ModelError(
            f"the encoder reads {channels} targets together, and the series has {targets}; "
            "use an encoder that was pretrained on such series, or on single targets"
        )
    return targets // channels


def read_targets(read: Callable[[Tensor], Tensor], channels: int, values: Tensor) -> Tensor:
    """Features [batch, reading, size] of values [batch, time, target]."""
    readings = readings_for(channels, values.shape[2])
    apart = values.unflatten(2, (readings, channels)).transpose(1, 2).flatten(0, 1)
    return read(apart).reshape(len(values), readings, -1)
