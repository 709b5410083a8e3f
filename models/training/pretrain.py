"""Pretraining of the streaming encoder on synthetic series."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from motecast.models.folders import save_model
from motecast.models.noise import DECAYS
from motecast.models.streaming.knots import KNOT_SCORES, local_spread, scores_of
from motecast.models.streaming.network import StreamingNetwork
from motecast.models.training.checkpoints import Checkpoint
from motecast.models.training.examples import draw_examples

# Training goes in rounds of fresh series, so memory stays flat and nothing is seen often enough to overfit.
STEPS_PER_ROUND = 200
PASSES_PER_ROUND = 2
PEAK_RATE = 2.5e-3


@dataclass(frozen=True)
class Recipe:
    steps: int = 51_000
    batch_size: int = 768
    width: int = 128
    seed: int = 0


def quantile_loss(quantiles: Tensor, target: Tensor, floor: Tensor) -> Tensor:
    """Pinball loss at the knots, in units of the forecast's own spread, so that every series counts alike."""
    scores = KNOT_SCORES.to(quantiles.device)
    levels = torch.special.ndtr(scores)
    # Paths are cut off at the floor, so a quantile may sink below it for free. The leak lets it come back.
    bounded = torch.lerp(torch.maximum(quantiles, floor[:, None, None]), quantiles, 0.02)
    # Beyond the outer knots the gradient is the same at any distance; this only keeps the figure readable.
    lowest, highest = bounded.detach()[..., :1] - 1e-2, bounded.detach()[..., -1:] + 1e-2
    error = target.nan_to_num()[..., None].clamp(lowest, highest) - bounded
    pinball = (error * (levels - (error < 0).float())) @ torch.softmax(-(scores**2) / 5, 0)
    spread = local_spread(bounded.detach()) + 0.01 * (highest - lowest)[..., 0] + 0.02
    unit = (spread * spread.log().mean(1, keepdim=True).exp()).sqrt()
    return torch.mean(pinball / unit * target.isfinite())


def step_correlations(response: Tensor, distance: Tensor) -> Tensor:
    """Correlations [series, a, b] between steps a ≤ b that an impulse response implies."""
    decays = torch.tensor(DECAYS, dtype=response.dtype, device=response.device)
    both = (decays[:, None] * decays).abs().clamp_min(1e-12).log(), decays[:, None] * decays
    steps = distance[..., None, None]
    power = (both[0] * steps).clamp_min(-30).exp() * torch.where(both[1] < 0, 1 - 2 * (steps % 2), 1.0)
    series_sums = torch.where(both[1] == 1, steps, (1 - power) / (1 - both[1]).clamp_min(1e-6))
    shared = (series_sums * response[:, None, :, None]).sum(2) * response[:, None]
    apart = (distance[:, None, :] - distance[:, :, None]).clamp_min(0)[..., None]
    fade = (decays.abs().clamp_min(1e-12).log() * apart).clamp_min(-30).exp()
    covariance = (shared[:, :, None] * fade * torch.where(decays < 0, 1 - 2 * (apart % 2), 1.0)).sum(-1)
    deviation = covariance.diagonal(dim1=1, dim2=2).clamp_min(1e-6).sqrt()
    return covariance / deviation[:, :, None] / deviation[:, None, :]


def correlation_loss(response: Tensor, distance: Tensor, scores: Tensor, usable: Tensor) -> Tensor:
    """Negative log-likelihood of each pair of steps under a Gaussian copula."""
    correlation = 0.995 * step_correlations(response, distance).clamp(-1, 1)
    first, second = scores[:, :, None], scores[:, None, :]
    left = 1 - correlation**2
    misfit = left.log() + (first**2 + second**2 - 2 * correlation * first * second) / left
    pairs = (distance[:, None, :] > distance[:, :, None]) & usable[:, :, None] & usable[:, None, :]
    return (misfit * pairs).sum() / pairs.sum().clamp_min(1) / 2


def _train_step(network: StreamingNetwork, batch: list[Tensor]) -> Tensor:
    origin, ahead, distance, target, floor = batch
    with torch.autocast(origin.device.type, torch.bfloat16, enabled=_has_fast_bfloat16(origin.device)):
        quantiles, response = network(origin, ahead)
    loss = quantile_loss(quantiles, target, floor)
    # The response has few parameters, so a part of the batch is enough for it.
    quantiles, response, distance, target, floor = (
        part[: len(origin) // 4 + 1] for part in (quantiles.detach(), response, distance, target, floor)
    )
    flat = scores_of(quantiles.flatten(0, 1).cpu().numpy(), target.nan_to_num().flatten().cpu().numpy())
    scores = torch.from_numpy(flat).to(target.device).view_as(target).clamp(-3.2, 3.2)
    usable = target > floor[:, None]
    torch.autograd.backward(loss + 0.02 * correlation_loss(response, distance, scores, usable))
    nn.utils.clip_grad_norm_(network.parameters(), 0.3)
    return loss.detach()


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _optimisers(network: StreamingNetwork) -> dict[str, torch.optim.Optimizer]:
    """Muon for the hidden matrices, where it needs far fewer steps than AdamW, and AdamW for the rest."""
    hidden = [p for name, p in network.named_parameters() if p.ndim == 2 and not name.startswith("respond")]
    rest = [p for p in network.parameters() if all(p is not matrix for matrix in hidden)]
    return {
        "hidden": torch.optim.Muon(hidden, weight_decay=0.05, adjust_lr_fn="match_rms_adamw", ns_steps=4),
        "rest": torch.optim.AdamW(rest, weight_decay=0.0, fused=True),
    }


def pretrain_streaming(
    recipe: Recipe, folder: Path, device: torch.device, report: Callable[[int, float], None]
) -> None:
    """Train and save a model in `folder`, resuming if it holds a checkpoint. Reports steps done and loss."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = StreamingNetwork(recipe.width).to(device)
    optimisers = _optimisers(network)
    checkpoint = Checkpoint(folder, asdict(recipe), {"network": network}, optimisers)
    done = (checkpoint.restore() or {"steps": 0})["steps"]
    while done < recipe.steps:
        rng, steps = np.random.default_rng([recipe.seed, done]), min(STEPS_PER_ROUND, recipe.steps - done)
        fewest = steps * recipe.batch_size // PASSES_PER_ROUND
        examples = [torch.from_numpy(column).to(device) for column in draw_examples(rng, max(fewest, 1))]
        order = np.concatenate([rng.permutation(len(examples[0])) for _ in range(PASSES_PER_ROUND + 1)])
        total = torch.zeros((), device=device)
        for count, rows in enumerate(np.resize(order, (steps, recipe.batch_size)), start=1):
            picked = torch.from_numpy(rows).to(device)
            total += _train_step(network, [column.index_select(0, picked) for column in examples])
            done += 1
            rate = PEAK_RATE * min(done / 200, 1, 0.01 + (1 - done / recipe.steps) / 0.8)
            for optimiser in optimisers.values():
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
                optimiser.zero_grad()
            if count % 50 == 0 or count == steps:
                report(done, total.item() / count)
        checkpoint.save({"steps": done})
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in asdict(recipe).items())
    description = {
        "encoder": "streaming",
        "width": recipe.width,
        "command": f"motecast pretrain --method streaming {options} --output DIR",
    }
    save_model(folder, description, network.state_dict())
    checkpoint.discard()
