"""The answers that are read from sample paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch import Tensor

from motecast.models.noise import dealing_order
from motecast.models.summary import summarise
from motecast.service.errors import InvalidError
from motecast.service.series.delivery import SOLE_TARGET
from motecast.service.series.horizons import Span
from motecast.service.series.outlook import Answer, JointReading, Outlook

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@lru_cache(maxsize=64)
def _names_of(levels: tuple[float, ...]) -> list[str]:
    return list(map(str, levels))


def _framed(outlook: Outlook, body: Answer) -> Answer:
    return {"version": outlook.series.version, **body, "drift": outlook.drift, "notes": outlook.notes}


@dataclass(frozen=True)
class Forecast(JointReading):
    """The mean and quantiles of each step, or of the horizon's total."""

    levels: Sequence[float] = DECILES
    is_total: bool = False
    paths: int = 0  # raw paths to include

    def read_all(self, outlooks: Sequence[Outlook], paths: Tensor) -> list[Answer]:
        names = outlooks[0].series.definition.shape.targets
        if self.is_total:
            paths = paths.sum(2, keepdim=True)
        bodies = self._describe(paths.flatten(0, 1))
        if names != (SOLE_TARGET,):
            described = iter(bodies)
            bodies = [
                {"targets": {name: next(described) for name in names}, "total": total}
                for total in self._describe(paths.sum(1))
            ]
        return [_framed(each, self._times(each.span) | body) for each, body in zip(outlooks, bodies, strict=True)]

    def _times(self, span: Span) -> Answer:
        if self.is_total:
            return {"cutoff": span.cutoff, "t": span.times[:1], "through": span.times[-1]}
        return {"cutoff": span.cutoff, "t": span.times}

    def _describe(self, paths: Tensor) -> list[Answer]:
        (means, quantiles), names = summarise(paths, self.levels), _names_of(tuple(self.levels))
        described: list[Answer] = [
            {"mean": means[i], "quantiles": {name: quantiles[i, j] for j, name in enumerate(names)}}
            for i in range(len(means))
        ]
        if self.paths:
            # Every other path of this order is the first one's opposite, which would bias a small sample's spread.
            chosen = dealing_order().reshape(-1, 2).T.ravel()[: self.paths]
            for answer, drawn in zip(described, paths.cpu().numpy(), strict=True):
                answer["paths"] = np.ascontiguousarray(drawn.T[chosen])
        return described


@dataclass(frozen=True)
class Breach:
    """Whether and when a series reaches a threshold."""

    above: float | None
    below: float | None
    target: str = SOLE_TARGET

    def __call__(self, outlook: Outlook) -> Answer:
        names, times = outlook.series.definition.shape.targets, outlook.span.times
        if self.target in names:
            paths = outlook.paths[names.index(self.target)].cpu().numpy()
        elif self.target == "total":
            paths = outlook.paths.sum(0).cpu().numpy()
        elif names == (SOLE_TARGET,):
            raise InvalidError("this series has a single target; leave target out")
        else:
            raise InvalidError(f"say which target is meant; give one of {', '.join(names)}, or total")
        # Reaching counts, since a path that is bounded at the threshold can do no more.
        is_out = paths >= (np.inf if self.above is None else self.above)
        is_out |= paths <= (-np.inf if self.below is None else self.below)
        by_then = np.logical_or.accumulate(is_out).mean(axis=1)

        def time_by(probability: float) -> str | None:
            return times[int(np.searchsorted(by_then, probability))] if 0 < probability <= by_then[-1] else None

        body = {
            "probability": float(by_then[-1]),
            "likely_time": time_by(by_then[-1] / 2),
            "time_quantiles": {str(level): time_by(level) for level in (0.1, 0.5, 0.9)},
            "t": times,
            "cumulative_probability": by_then,
        }
        return _framed(outlook, body)
