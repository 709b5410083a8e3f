"""Checkpoints that let an interrupted training run go on where it stopped."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import nn
from torch.optim import Optimizer

from motecast.models.errors import ModelError
from motecast.models.folders import write_atomically

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """The state of some modules and optimisers, kept in the run's output folder."""

    folder: Path
    recipe: Mapping[str, Any]  # everything that decides the result; a run resumes only its own checkpoint
    modules: Mapping[str, nn.Module]
    optimisers: Mapping[str, Optimizer]

    @property
    def path(self) -> Path:
        return self.folder / CHECKPOINT_FILE

    def save(self, progress: Mapping[str, Any]) -> None:
        tensors = {
            f"module/{name}/{key}": value
            for name, module in self.modules.items()
            for key, value in module.state_dict().items()
        }
        for name, optimiser in self.optimisers.items():
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{name}/{index}/{key}": value for key, value in moments.items()}
        tensors = {key: value.cpu().contiguous().clone() for key, value in tensors.items()}
        metadata = {"recipe": json.dumps(self.recipe, sort_keys=True), "progress": json.dumps(progress)}
        write_atomically(self.path, safetensors.torch.save(tensors, metadata))

    def restore(self) -> dict[str, Any] | None:
        """Load the modules and optimisers, and return the saved progress. None if the run is new."""
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata()
            tensors = safetensors.torch.load_file(self.path)
        except SafetensorError as error:
            raise ModelError(f"{self.path} is damaged ({error}); delete it to start again") from error
        if metadata["recipe"] != json.dumps(self.recipe, sort_keys=True):
            raise ModelError(
                f"{self.folder} holds an unfinished run with other data or options; "
                f"repeat that command, choose another --output, or delete {self.path.name}"
            )

        def under(prefix: str) -> dict[str, Any]:
            return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

        for name, module in self.modules.items():
            module.load_state_dict(under(f"module/{name}/"))
        for name, optimiser in self.optimisers.items():
            state: dict[int, dict[str, Any]] = {}
            for path, value in under(f"optimiser/{name}/").items():
                index, key = path.split("/")
                state.setdefault(int(index), {})[key] = value
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        return dict(json.loads(metadata["progress"]))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
