"""What every model offers: start a state, update it, draw paths from it, and describe it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from motecast.models.arrays import Floats, Integers
from motecast.models.filter import Posterior


@dataclass(frozen=True)
class Shape:
    """All that a model knows of a series before it sees values."""

    cycles: tuple[int, ...] = ()  # up to three, in steps
    targets: tuple[str, ...] = ("y",)
    covariates: tuple[str, ...] = ()  # a category comes as columns of 0 and 1, named `covariate=level`
    past_only: tuple[str, ...] = ()  # the covariates whose future is never known
    baselines: tuple[str, ...] = ()  # for each category the level, named likewise, that has no column
    signed: bool = False  # whether values may be negative, even if none has been yet
    searches: bool = True  # whether to look for a cycle besides those given

    @property
    def main_cycle(self) -> int | None:
        """The first of one or two cycles, or the middle of three: the day, for most steps below a day."""
        return self.cycles[len(self.cycles) // 3] if self.cycles else None


class State(NamedTuple):
    """A model's whole memory of one series. Its size depends on the shape alone."""

    shape: Shape
    buffer: Floats


class Observations(NamedTuple):
    """Values at ascending steps, all later than any that the state has seen. Skipped steps are missing."""

    steps: Integers  # [n]
    clocks: Integers  # [n]; like steps, but by the local clock, so that `clock % cycle` is the phase
    values: Floats  # [n, target]; NaN where missing
    covariates: Floats  # [n, covariate]; NaN where missing

    def part(self, span: slice) -> "Observations":
        return Observations(self.steps[span], self.clocks[span], self.values[span], self.covariates[span])


class Future(NamedTuple):
    """The consecutive steps to forecast."""

    steps: Integers  # [horizon]
    clocks: Integers  # [horizon]
    covariates: Floats  # [horizon, covariate]; NaN where unknown


BAND_LEVELS = (0.1, 0.5, 0.9)
CPU_STEPS_PER_CALL = 768  # of paths; more would only leave its cache


class Updated(NamedTuple):
    state: State
    surprises: Floats  # [n, target]; each value's distance from its forecast, in standard deviations
    bands: Floats  # [n, target, level]; that forecast's quantiles at `BAND_LEVELS`, or NaN if there was none
    plain: Floats  # [n, target]; the values less the effects of the covariates, as far as the model separates them


class Batch(NamedTuple):
    """Series of one shape, their new observations end to end, and room for what `Updated` says of those."""

    buffers: Floats  # [series, word]; a model leaves alone any words after its own
    spans: Integers  # [series, 2]; where each one's observations start and stop
    observed: Observations
    surprises: Floats
    bands: Floats
    plain: Floats
    change_probabilities: Floats  # [series]; after its observations, if it has any

    @classmethod
    def of(cls, buffers: Sequence[Floats], lengths: Sequence[int] | Integers, observed: Observations) -> "Batch":
        """With copies of the buffers."""
        spans, values = np.empty((len(buffers), 2), np.int64), observed.values
        spans[:, 1] = np.add.accumulate(lengths)
        spans[:, 0] = spans[:, 1] - lengths
        bands = np.full((*values.shape, len(BAND_LEVELS)), np.nan)
        return cls(
            np.array(buffers), spans, observed, np.zeros(values.shape), bands, values.copy(), np.zeros(len(spans))
        )


class Belief(NamedTuple):
    dynamics: Posterior  # χ on the encoder's features, in standard deviations of its forecast
    effects: Posterior | None = None  # χ on the covariates, in the target's units per unit of each


class Forecaster(ABC):
    """Only `advance` changes its arguments. Batching changes results only in their last bits."""

    fingerprint: str  # states are valid only for the model with this fingerprint
    example = Shape((24, 168))  # one that it can serve, to warm it up and time it with
    steps_per_call = CPU_STEPS_PER_CALL

    @abstractmethod
    def start(self, shape: Shape) -> State:
        """The state before any observation. Raises ModelError if the model cannot serve this shape."""

    @abstractmethod
    def advance(self, shape: Shape, batch: Batch) -> None:
        """Take the batch's observations into its buffers, and fill in the rest of it."""

    @abstractmethod
    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        """Sample paths [series, target, step, path] in float64. All have one shape and one horizon."""

    @abstractmethod
    def beliefs(self, state: State) -> list[Belief]:
        """What the filter believes about χ, for each target."""

    def series_per_call(self, shape: Shape, horizon: int) -> int:
        """How many `paths` should be given at once."""
        return max(self.steps_per_call // (horizon * len(shape.targets)), 1)

    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]:
        """`advance` for series of any shapes, into new states."""
        alike, updated = defaultdict[Shape, list[int]](list), dict[int, Updated]()
        for index, state in enumerate(states):
            alike[state.shape].append(index)
        for shape, indices in alike.items():
            parts = [observations[i] for i in indices]
            joined = Observations._make(np.ascontiguousarray(np.concatenate(each)) for each in zip(*parts, strict=True))
            batch = Batch.of([states[i].buffer for i in indices], [len(part.steps) for part in parts], joined)
            self.advance(shape, batch)
            buffers, spans, _, surprises, bands, plain, _ = batch
            for index, buffer, (start, stop) in zip(indices, buffers, spans.tolist(), strict=True):
                # A row would keep the whole batch alive for as long as its series is cached.
                state = State(shape, buffer.copy())
                updated[index] = Updated(state, surprises[start:stop], bands[start:stop], plain[start:stop])
        return [updated[index] for index in range(len(states))]
