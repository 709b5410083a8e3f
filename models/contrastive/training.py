"""The one loop that pretrains every contrastive encoder."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.loading import build_encoder
from motecast.models.contrastive.objectives import objective_for
from motecast.models.contrastive.pool import Pool
from motecast.models.contrastive.recipe import Recipe
from motecast.models.errors import ModelError
from motecast.models.folders import save_model
from motecast.models.training.checkpoints import Checkpoint

SECONDS_BETWEEN_CHECKPOINTS = 20.0


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """First weights and dropout come from torch's global generator, which is put back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


class Pretraining:
    """A run, which goes on from the checkpoint in `folder` if there is one."""

    def __init__(self, recipe: Recipe, pool: Pool, folder: Path, device: torch.device) -> None:
        self.recipe, self.pool, self.device = recipe, pool, device
        with _seeded(recipe.seed, device):
            encoder = build_encoder(asdict(recipe) | {"channels": pool.channels})
            self.objective = objective_for(encoder, recipe).to(device)
        self.optimisers = self.objective.optimisers()
        identity = asdict(recipe) | {"data": pool.fingerprint}
        self.checkpoint = Checkpoint(folder, identity, {"objective": self.objective}, self.optimisers)
        self.done: int = (self.checkpoint.restore() or {"steps": 0})["steps"]

    def run(self, report: Callable[[int, float], None] = lambda done, loss: None) -> ContrastiveEncoder:
        """The trained encoder, in eval mode. Reports the steps done and the recent loss."""
        saved_at, losses = time.monotonic(), []
        while self.done < self.recipe.steps:
            losses.append(self._step())
            if time.monotonic() >= saved_at + SECONDS_BETWEEN_CHECKPOINTS:
                self.checkpoint.save({"steps": self.done})
                saved_at = time.monotonic()
            report(self.done, float(np.mean(losses[-20:])))
        encoder: ContrastiveEncoder = self.objective.result()
        return encoder.requires_grad_().eval()

    def save(self, command: str) -> None:
        encoder = self.objective.result()
        made = {"samples": self.recipe.samples, "command": command}
        save_model(
            self.checkpoint.folder, {"encoder": "contrastive"} | encoder.description() | made, encoder.state_dict()
        )
        self.checkpoint.discard()

    def _step(self) -> float:
        # Seeded by its number, a step is the same whether or not the run was interrupted before it.
        rng = np.random.default_rng([self.recipe.seed, self.done])
        with _seeded(int(rng.integers(2**63)), self.device):
            loss = self.objective.loss(self.pool.samples(rng, self.recipe.batch_size, self.recipe.mixup), rng)
        if not math.isfinite(value := loss.item()):
            raise ModelError(f"the loss is {value} at step {self.done + 1}; try another --loss or --seed")
        loss.backward()
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * self.objective.pace(self.done)
            optimiser.step()
            optimiser.zero_grad()
        self.done += 1
        self.objective.after_step(self.done)
        return value
