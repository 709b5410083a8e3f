"""Accuracy in the 50 steps after a change of level, season or dynamics, beside Chronos and beside χ = 0."""

import numpy as np
from scipy.signal import lfilter

from bench.keeping import kept
from bench.models import default_model, pinball, quantiles_after
from bench.peers import PEERS, peer_quantiles
from bench.report import print_table
from bench.suites import geometric_mean

DRAWS, BEFORE, HORIZON = 12, 500, 12
SINCE = (1, 4, 8, 13, 19, 26, 34, 42, 50)  # steps seen since the change
_TIME = np.arange(BEFORE + SINCE[-1] + HORIZON)
_AFTER = _TIME >= BEFORE


def _season(rng: np.random.Generator) -> np.ndarray:
    harmonics = np.arange(1, 4)[:, None]
    return 5 * (np.sin(2 * np.pi * (harmonics * _TIME / 24 + rng.random((3, 1)))) / harmonics).sum(0)


def _noise(rng: np.random.Generator, keep: float) -> np.ndarray:
    return lfilter([1], [1, -keep], rng.standard_normal(len(_TIME)))


CHANGES = {
    "Level, by 5 sd": lambda rng: _noise(rng, 0.3) + rng.choice((-5, 5)) * _AFTER,
    "Level, by 8 sd, seasonal": lambda rng: _season(rng) + _noise(rng, 0.3) + rng.choice((-8, 8)) * _AFTER,
    "Season doubles": lambda rng: _season(rng) * (1 + _AFTER) + _noise(rng, 0.3),
    "Season changes shape": lambda rng: np.where(_AFTER, _season(rng), _season(rng)) + _noise(rng, 0.3),
    "AR(1) from 0.8 to -0.8": lambda rng: np.where(_AFTER, _noise(rng, -0.8), _noise(rng, 0.8)),
    "AR(1) from 0 to 0.9": lambda rng: np.where(_AFTER, _noise(rng, 0.9), _noise(rng, 0.0)),
}


def _windows(change: str) -> tuple[list[np.ndarray], np.ndarray]:
    draws = [50 + CHANGES[change](np.random.default_rng(seed)) for seed in range(DRAWS)]
    pairs = [np.split(draw[: BEFORE + since + HORIZON], [BEFORE + since]) for draw in draws for since in SINCE]
    return [context for context, _ in pairs], np.array([actual for _, actual in pairs])


def _peer_loss(peer: str, change: str) -> float:
    contexts, actual = _windows(change)
    return pinball(peer_quantiles(peer, contexts, HORIZON).swapaxes(1, 2), actual)


def main() -> None:
    models, rows = (default_model(), default_model(adapts=False)), []
    for change in CHANGES:
        contexts, actual = _windows(change)
        loss, static = (pinball(quantiles_after(model, contexts, HORIZON).swapaxes(1, 2), actual) for model in models)
        rows.append([change, *(loss / kept("recovery", _peer_loss, peer, change) for peer in PEERS), loss / static])
    rows.append(["**all**", *map(geometric_mean, list(zip(*rows, strict=True))[1:])])
    print_table(["Change", *(f"÷ {peer}" for peer in PEERS), "÷ χ = 0"], rows)
