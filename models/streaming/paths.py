"""Sample paths of the streaming model, with no further network call.

A path is a sequence of innovations. The impulse response carries each one forward to later steps, and the
sum at a step, as a normal score, is read off that step's quantiles. χ shifts and scales the first few
innovations. The response is a sum of fixed decays, so the noise is carried once, in a table, and the cost
is linear in the horizon.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from motecast.models import noise
from motecast.models.filter import Prior
from motecast.models.limits import MAX_HORIZON
from motecast.models.noise import DECAYS, PATHS
from motecast.models.streaming import chi
from motecast.models.streaming.chi import ADAPTED_STEPS
from motecast.models.streaming.knots import MEDIAN_KNOT, local_spread, value_at

# Of steps after the first few, since real series hold more surprises than synthetic ones. The doubt in the effects of
# covariates does as much.
WIDENING = 0.04


class Starts(NamedTuple):
    """Where the paths set out from. A track is one target of one series; tracks run by series, then by target."""

    draws: Tensor  # [track, feature + 1, path]; χ, then the noise's deviation
    resting: Tensor  # [track]; the level that deviations are measured from, in the frame's units
    signals: Tensor  # [track, 2]; the last innovation and deviation
    fade: Tensor  # [track]; below 1 if the series is young, or its newest steps were missing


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


class _Early(NamedTuple):
    """Constants of the steps that χ acts on. For one series each operation on a tensor costs more than its work."""

    fades: Tensor  # [step, 1]
    kept: Tensor  # [step, 1, 1, path]; χ at a step is `kept` times its draw, plus `added`
    added: Tensor  # [step, 1, feature, path]
    known: Tensor  # [step, 1, step + 1]; 0 for a step's own innovation
    fixed: Tensor  # [step, 1, 2, step + 1]; the maps of the bias and the last innovation


class PathSampler:
    def __init__(self, prior: Prior, widening: float, device: torch.device) -> None:
        self.device, self.prior = device, prior
        self._early = cache(self._early_for)
        self._widths = self._tensor(PATHS**0.5 * (1 + widening * (1 - chi.FADE ** np.arange(MAX_HORIZON)[:, None])))
        from_slowest = np.tri(len(DECAYS))
        self._summing, self._differencing = self._tensor(from_slowest), self._tensor(np.linalg.inv(from_slowest))
        self._least_sums = self._tensor(np.where(DECAYS > 0.9, 0.0, -np.inf))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _early_for(self, steps: int) -> _Early:
        fades = chi.FADE ** np.arange(steps)[:, None]
        kept, added = (
            part[:steps, None] * fades[..., None, None] for part in noise.prior_motion(self.prior, ADAPTED_STEPS)
        )
        fixed = np.zeros((steps, 1, 2, steps + 1))
        fixed[:, 0, 0, -1], fixed[:, 0, 1] = chi.BIAS_FEATURE, np.eye(steps, steps + 1, -1)
        return _Early(*map(self._tensor, (fades, kept, added, 1 - np.eye(steps, steps + 1)[:, None], fixed)))

    def sample(self, quantiles: Tensor, response: Tensor, starts: Starts, joint: Joint | None) -> Tensor:
        """Paths [track, step, path] from quantiles [track, step, knot], both in the frame's units."""
        tracks, horizon, _ = quantiles.shape
        response, early = self._never_reversing(response), min(horizon, ADAPTED_STEPS)
        carried_noise, reach = _carried_tables(max(64, 1 << (horizon - 1).bit_length()), self.device)
        if joint is None:
            sums = (response @ carried_noise[:, :horizon].flatten(1)).view(tracks, horizon, PATHS)
            plain = carried_noise[0, :early]
        else:
            sums, plain = _correlated(response, carried_noise[:, :horizon], joint.mixing, early)
        reach = (response @ reach[:, :horizon, :early].flatten(1)).view(tracks, horizon, early)
        to_scores = self._widths[:horizon] / torch.linalg.vector_norm(sums, dim=-1, keepdim=True)

        feature_maps = _feature_maps(quantiles[:, :early], (reach * to_scores)[:, :early], starts, self._early(early))
        innovations = _adapted_innovations(plain, feature_maps, starts, joint, self._early(early))
        return value_at(quantiles, sums.baddbmm_(reach, innovations - plain).mul_(to_scores))

    def _never_reversing(self, response: Tensor) -> Tensor:
        """Keep the slow part of a response from turning negative.

        Training barely constrains that part, yet a little below zero there makes a total's interval far too narrow.
        """
        return torch.maximum(response @ self._summing, self._least_sums) @ self._differencing


def _adapted_innovations(
    plain: Tensor, feature_maps: Tensor, starts: Starts, joint: Joint | None, early: _Early
) -> Tensor:
    """The early innovations [track, step, path], each shifted by χ·z, where z follows the path so far."""
    (draws, deviations), fade = starts.draws.tensor_split([-1], 1), starts.fade.view(-1, 1, 1)
    chi_paths = torch.addcmul(early.added, early.kept, draws * fade)
    sizes = (deviations.log() * (fade * early.fades)).exp_()
    innovations = torch.nn.functional.pad(sizes.mul_(plain), (0, 0, 0, 1), value=1.0)
    summing = draws.new_ones(len(draws), 1, draws.shape[1])
    for feature_map, chi_now, innovation in zip(
        feature_maps.unbind(), chi_paths.unbind(), innovations.split(1, 1), strict=False
    ):
        features = torch.bmm(feature_map, innovations).clamp_(-chi.LARGEST_FEATURE, chi.LARGEST_FEATURE)
        if joint is not None:
            features = torch.cat([features, features[:, chi.LAST_INNOVATION :].flatten(0, 1)[joint.heard]], 1)
        innovation.baddbmm_(summing, features.mul_(chi_now))
    return innovations[:, :-1]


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


def _feature_maps(quantiles: Tensor, score_reach: Tensor, starts: Starts, early: _Early) -> Tensor:
    """χ's features at each early step as affine maps of the innovations: [step, track, feature, step + 1]."""
    slopes, offsets = (
        local_spread(quantiles)[..., None] * score_reach,
        quantiles[..., MEDIAN_KNOT] - starts.resting[:, None],
    )
    deviations = torch.cat([slopes, offsets[..., None]], -1).div_(chi.DEVIATION_UNIT).transpose(0, 1)
    bias, last_innovation = early.fixed.expand(-1, len(quantiles), -1, -1).unbind(2)
    maps = torch.stack([bias, deviations * early.known, last_innovation, deviations.roll(1, 0)], 2)
    maps[0, :, chi.LAST_DEVIATION] = 0.0
    maps[0, :, chi.LAST_INNOVATION :, -1] = starts.signals
    return maps
