"""Keeping a number within bounds, in a kernel."""

from motecast.models.kernels import kernel


@kernel
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
