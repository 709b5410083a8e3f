"""Sample paths of the streaming model, with no further network call.

A path is a sequence of innovations. The impulse response carries each one forward to later steps, and the
sum at a step, as a normal score, is read off that step's quantiles. χ shifts and scales the first few
innovations. The response is a sum of fixed decays, so the noise is carried once, in a table, and the cost
is linear in the horizon.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from motecast.models import noise
from motecast.models.filter import Prior
from motecast.models.noise import DECAYS, PATHS
from motecast.models.streaming import chi
from motecast.models.streaming.chi import ADAPTED_STEPS
from motecast.models.streaming.knots import MEDIAN_KNOT, local_spread, value_at

_SLOW_TERMS = int((DECAYS > 0.9).sum())


class Starts(NamedTuple):
    """Where the paths set out from. A track is one target of one series; tracks run by series, then by target."""

    draws: Tensor  # [track, feature + 1, path]; χ, then the noise's deviation
    resting: Tensor  # [track]; the level that deviations are measured from, in the frame's units
    last_innovation: Tensor  # [track]
    last_deviation: Tensor  # [track]
    fade: Tensor  # [track]; below 1 if the newest steps were missing


class Joint(NamedTuple):
    """What ties the targets of each series together."""

    mixing: Tensor  # [series, speed, target, stream]
    heard: Tensor  # [track, slot]; indices into the signals of all tracks


@lru_cache(maxsize=8)
def _carried_tables(steps: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Under each decay: the noise carried to each step [decay, step, path], and the share of each early
    innovation that reaches it [decay, step, early step]."""

    def carried(impulses: np.ndarray) -> Tensor:
        terms = [lfilter([1.0], [1.0, -decay], impulses, axis=0).astype(np.float32) for decay in DECAYS]
        return torch.from_numpy(np.stack(terms)).to(device)

    return carried(noise.innovations()[:steps]), carried(np.eye(steps, ADAPTED_STEPS))


class PathSampler:
    def __init__(self, prior: Prior, device: torch.device) -> None:
        self.device = device
        kept, added = noise.prior_motion(prior, ADAPTED_STEPS)
        fades = chi.FADE ** np.arange(ADAPTED_STEPS)[:, None]
        self.fades = self._tensor(fades)
        self.kept = self._tensor(kept[:, None] * fades[..., None, None])
        self.added = self._tensor(added[:, None] * fades[..., None, None])

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def sample(self, quantiles: Tensor, response: Tensor, starts: Starts, joint: Joint | None) -> Tensor:
        """Paths [track, step, path] from quantiles [track, step, knot], both in the frame's units."""
        tracks, horizon, _ = quantiles.shape
        response = _never_reversing(response)
        early = min(horizon, ADAPTED_STEPS)
        carried_noise, reach = _carried_tables(max(64, 1 << (horizon - 1).bit_length()), self.device)
        if joint is None:
            sums = (response @ carried_noise[:, :horizon].flatten(1)).view(tracks, horizon, PATHS)
            plain = carried_noise[0, :early]
        else:
            sums, plain = _correlated(response, carried_noise[:, :horizon], joint.mixing, early)
        reach = (response @ reach[:, :horizon].flatten(1)).view(tracks, horizon, -1)[..., :early]
        deviation = (sums * sums).mean(-1, keepdim=True).sqrt_()

        feature_maps = _feature_maps(quantiles[:, :early], reach[:, :early] / deviation[:, :early], starts)
        innovations = self._adapted_innovations(plain, feature_maps, starts, joint)
        return value_at(quantiles, sums.baddbmm_(reach, innovations - plain).div_(deviation))

    def _adapted_innovations(self, plain: Tensor, feature_maps: Tensor, starts: Starts, joint: Joint | None) -> Tensor:
        """The early innovations [track, step, path], each shifted by χ·z, where z follows the path so far."""
        early, fade = len(feature_maps), starts.fade[:, None, None]
        chi_paths = torch.addcmul(self.added[:early], self.kept[:early], starts.draws[:, :-1] * fade)
        sizes = (starts.draws[:, -1:].log() * fade * self.fades[:early]).exp_()
        innovations = torch.nn.functional.pad(sizes * plain, (0, 0, 0, 1), value=1.0)
        for feature_map, chi_now, innovation in zip(feature_maps, chi_paths, innovations.unbind(1), strict=False):
            features = torch.bmm(feature_map, innovations).clamp_(-chi.LARGEST_FEATURE, chi.LARGEST_FEATURE)
            if joint is not None:
                features = torch.cat([features, features[:, chi.LAST_INNOVATION :].flatten(0, 1)[joint.heard]], 1)
            innovation.add_(features.mul_(chi_now).sum(1))
        return innovations[:, :early]


def _never_reversing(response: Tensor) -> Tensor:
    """Keep the slow part of a response from turning negative.

    Training barely constrains that part, yet a little below zero there makes a total's interval far too narrow.
    """
    from_slowest = response.flip(1).cumsum(1)
    from_slowest[:, :_SLOW_TERMS].clamp_(min=0)
    return from_slowest.diff(dim=1, prepend=torch.zeros_like(from_slowest[:, :1])).flip(1)


def _correlated(response: Tensor, carried_noise: Tensor, mixing: Tensor, early: int) -> tuple[Tensor, Tensor]:
    """The carried noise [track, step, path] and the early innovations of targets that move together.

    A step's own innovation has the quick correlation, and what is carried forward has the slow one.
    """
    (quick, slow), (series, _, targets, _) = mixing.unbind(1), mixing.shape
    weights = slow[..., None] * response.view(series, targets, 1, -1)
    weights[..., 0] += quick - slow
    orders = torch.from_numpy(np.stack([noise.stream_order(stream) for stream in range(targets)])).to(mixing.device)

    def streams_of(table: Tensor) -> Tensor:
        return torch.stack([table.flatten(0, -2).index_select(1, order) for order in orders])

    sums = [
        (weights.view(len(response), -1) @ streams_of(part).view(targets * len(DECAYS), -1)).view(
            len(response), -1, PATHS
        )
        for part in carried_noise.split(64, 1)
    ]
    plain = quick.flatten(0, 1) @ streams_of(carried_noise[0, :early]).flatten(1)
    return torch.cat(sums, 1), plain.view(-1, early, PATHS)


def _feature_maps(quantiles: Tensor, score_reach: Tensor, starts: Starts) -> Tensor:
    """χ's features at each early step as affine maps of the innovations: [step, track, feature, step + 1]."""
    tracks, early, _ = quantiles.shape
    slopes = (local_spread(quantiles)[..., None] * score_reach).transpose(0, 1) / chi.DEVIATION_UNIT
    offsets = (quantiles[..., MEDIAN_KNOT].T - starts.resting) / chi.DEVIATION_UNIT
    maps = quantiles.new_zeros(early, tracks, len(chi.FEATURE_NAMES), early + 1)
    bias, expected_move, last_innovation, last_deviation = maps.unbind(2)
    bias[..., -1] = chi.BIAS_FEATURE
    expected_move[..., :-1], expected_move[..., -1] = slopes, offsets
    last_deviation[1:] = expected_move[:-1]
    last_deviation[0, :, -1] = starts.last_deviation
    expected_move.diagonal(dim1=0, dim2=2).zero_()  # a step's own innovation is not yet known
    last_innovation.diagonal(-1, dim1=0, dim2=2).fill_(1.0)
    last_innovation[0, :, -1] = starts.last_innovation
    return maps
