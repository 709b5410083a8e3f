"""What every model offers: start a state, update it, draw paths from it, and describe it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from torch import Tensor

from motecast.models.arrays import Floats, Integers
from motecast.models.filter import Posterior


@dataclass(frozen=True)
class Shape:
    """All that a model knows of a series before it sees values."""

    cycles: tuple[int, ...] = ()  # up to three, in steps


class State(NamedTuple):
    """A model's whole memory of one series. Its size depends on the shape alone."""

    shape: Shape
    buffer: Floats


class Observations(NamedTuple):
    """Values at ascending steps, all later than any that the state has seen. Skipped steps are missing."""

    steps: Integers  # [n]
    clocks: Integers  # [n]; like steps, but by the local clock, so that `clock % cycle` is the phase
    values: Floats  # [n, target]; NaN where missing


class Future(NamedTuple):
    """The consecutive steps to forecast."""

    steps: Integers  # [horizon]
    clocks: Integers  # [horizon]


class Updated(NamedTuple):
    state: State
    surprises: Floats  # [n, target]; each value's distance from its forecast, in standard deviations


class Forecaster(Protocol):
    """Every method leaves its arguments unchanged. Batching changes results only in their last bits."""

    fingerprint: str  # states are valid only for the model with this fingerprint

    def start(self, shape: Shape) -> State: ...

    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]: ...

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        """Sample paths [series, target, step, path] in float64. All futures have one horizon."""

    def posterior(self, state: State) -> list[Posterior]:
        """What the filter believes about χ, for each target."""
