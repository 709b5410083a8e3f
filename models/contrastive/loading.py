"""Encoders from their folders, and series made ready for them."""

from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from motecast.models.arrays import Floats, Singles
from motecast.models.contrastive.cost import CoST
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.tfc import TFC
from motecast.models.contrastive.ts2vec import TS2Vec
from motecast.models.errors import ModelError
from motecast.models.folders import SHIPPED, read_model

SHIPPED_ENCODER = SHIPPED / "contrastive"
_ENCODERS: dict[str, Callable[..., ContrastiveEncoder]] = {"ts2vec": TS2Vec, "cost": CoST, "tfc": TFC}
_LINEAR_UP_TO, _FURTHEST = 5.0, 12.0  # standard deviations


def build_encoder(description: Mapping[str, Any]) -> ContrastiveEncoder:
    """An untrained encoder. Entries that do not decide its shape are ignored."""
    kind = _ENCODERS[description["method"]]
    return kind(**{name: description[name] for name in signature(kind).parameters if name in description})


def load_encoder(folder: Path | None, device: torch.device) -> tuple[ContrastiveEncoder, str]:
    """The encoder in a folder, or the shipped one, in eval mode, and its fingerprint."""
    folder = folder or SHIPPED_ENCODER
    try:
        if not (folder / "model.json").exists():
            raise ModelError("it has no model.json; check the path, or finish the pretraining by running it again")
        saved = read_model(folder)
        if saved.description.get("method") not in _ENCODERS:
            raise ModelError(f"it is another kind of model; make one with pretrain --method {'|'.join(_ENCODERS)}")
        with torch.random.fork_rng(devices=[]):
            encoder = build_encoder(saved.description)
        encoder.load_state_dict(saved.weights)
    except ModelError as error:
        raise ModelError(f"{folder} holds no usable encoder: {error}") from error
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"the description in {folder} does not fit its weights; copy or pretrain it again") from error
    return encoder.to(device).eval(), saved.fingerprint


def standardised(values: NDArray[Any]) -> Singles:
    """A series [time, channel] as float32 z-scores, with NaN for whatever is not finite.

    The outermost 1% at each end do not set the scale, and far values are drawn in, so a wild one spoils nothing else.
    """
    scores = np.full(values.shape, np.nan, np.float32)
    for channel, column in enumerate(np.asarray(values, np.float64).T):
        if (is_seen := np.isfinite(column)).any():
            scores[is_seen, channel] = _z_scores(column[is_seen])
    return scores


def _z_scores(values: Floats) -> Floats:
    ordered, trimmed = np.sort(values), max(len(values) // 100, int(len(values) >= 8))
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    if low == high:  # the rare values are all that there is to see
        low, high = ordered[0], ordered[-1]
    if low == high:
        return np.zeros(len(values))
    unit = max(abs(low), abs(high))  # keeps the squares from overflowing
    usual = ordered.clip(low, high) / unit
    with np.errstate(over="ignore"):
        scores = (values / unit - usual.mean()) / usual.std()
    near = scores.clip(-_LINEAR_UP_TO, _LINEAR_UP_TO)
    return np.asarray((near + np.sign(scores) * np.log1p(np.abs(scores - near))).clip(-_FURTHEST, _FURTHEST))
