"""Sample paths of a windowed model: each draw is fed back in, for all paths of several series at once."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats
from motecast.models.filter import Prior
from motecast.models.noise import PATHS
from motecast.models.windowed.network import WindowedNetwork
from motecast.models.windowed.tape import FARTHEST, Inputs, singles

# Steps of χ's motion that are tabled. Later laps deal the table to other paths, so that memory stays small.
_LAP = 64


class Launch(NamedTuple):
    """Where some series' paths start. Targets are in spreads from the centre at the start."""

    inputs: Inputs  # of the first step
    context: Tensor  # [series, step, input]
    covariates: Tensor  # [series, step, covariate]
    draws: Tensor  # [series, path, target, feature + 1]; χ, then the noise's deviation
    floors: Tensor  # [series, target]
    rates: Tensor  # [series, target]; at which the centre follows the values

    def part(self, span: slice) -> "Launch":
        return Launch(Inputs(*(each[span] for each in self.inputs)), *(each[span] for each in self[1:]))


class PathSampler:
    def __init__(self, network: WindowedNetwork, priors: Sequence[Prior], device: torch.device) -> None:
        self.network, self.priors, self.device = network, priors, device
        self._orders = [noise.stream_order(target) for target in range(len(priors))]
        self._dealt = torch.from_numpy(np.column_stack(self._orders)).to(device)
        self._shocks = singles(noise.innovations(), device)
        motions = [
            [part[..., order] for part in noise.prior_motion(prior, _LAP)]
            for prior, order in zip(priors, self._orders, strict=True)
        ]
        # Each is [step, path, target, 1 or feature].
        self._kept, self._added = (
            singles(np.stack(parts), device).permute(1, 3, 0, 2) for parts in zip(*motions, strict=True)
        )

    def _course(self, chi: Tensor) -> Iterator[Tensor]:
        """χ [series, path, target, feature] at each step, as its prior moves it."""
        for lap in count():
            start = chi
            for kept, added in zip(self._kept, self._added, strict=True):
                yield (chi := torch.addcmul(added.roll(lap, 0), kept.roll(lap, 0), start))

    def draws_of(self, particles: Sequence[Floats]) -> Tensor:
        features = len(self.priors[0].walk_variance)
        draws = np.empty((len(particles), len(self.priors), features + 1, PATHS))
        for series, target in np.ndindex(draws.shape[:2]):
            own = draws[series, target]
            filter.draw(particles[series][target], noise.dealing_order(), noise.parameter_normals(features), own)
            own[:] = own[:, self._orders[target]]
        return singles(draws, self.device).permute(0, 3, 1, 2)

    def sample(self, launch: Launch) -> Tensor:
        """Paths [series, target, step, path]."""
        # Every path has a window of its own, so a whole batch would overflow a CPU's cache or a GPU's memory.
        size = max(self.network.windows_per_call() // PATHS, 1)
        starts = range(0, len(launch.draws), size)
        return torch.cat([self._rolled_out(launch.part(slice(start, start + size))) for start in starts])

    def _rolled_out(self, launch: Launch) -> Tensor:
        (series, horizon, _), targets = launch.context.shape, len(self.priors)
        window, _, roughness, missed = (part.repeat_interleave(PATHS, 0) for part in launch.inputs)
        centre, paths = torch.zeros(series, PATHS, targets, device=self.device), []
        for step, chi in zip(range(horizon), self._course(launch.draws[..., :-1]), strict=False):
            context = launch.context[:, step].repeat_interleave(PATHS, 0)
            # At the first step a series' paths still share their window, so it is read once.
            inputs = Inputs(window, context, roughness, 0 * missed) if step else launch.inputs
            mean, deviation, features = (part.unflatten(0, (series, -1)) for part in self.network.forward(inputs))
            innovation = (chi * features).sum(-1) + launch.draws[..., -1] * self._shocks[step][self._dealt]
            value = (centre + (mean + deviation * innovation).clamp(-FARTHEST, FARTHEST)).maximum(
                launch.floors[:, None]
            )
            paths.append(value)
            # Each path's centre follows it, as it would follow real values.
            row = torch.cat([value - centre, launch.covariates[:, step, None].expand(-1, PATHS, -1)], 2)
            shift = launch.rates[:, None] * (value - centre)
            window, centre = torch.cat([window[:, 1:], row.flatten(0, 1)[:, None]], 1), centre + shift
            window[..., :targets] -= shift.flatten(0, 1)[:, None]
        return torch.stack(paths).permute(1, 3, 0, 2).contiguous()
