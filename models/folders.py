"""Model folders: `model.json` for what the model is, and `weights.safetensors`. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from motecast.models.errors import ModelError

FORMAT = 1
DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class SavedModel:
    description: dict[str, Any]
    weights: dict[str, Tensor]
    fingerprint: str  # changes whenever either file does


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a run that is killed, never sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def save_model(folder: Path, description: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
    content = safetensors.torch.save({name: value.cpu().contiguous() for name, value in weights.items()})
    described = {"format": FORMAT, **description, "weights_sha256": hashlib.sha256(content).hexdigest()}
    write_atomically(folder / WEIGHTS_FILE, content)
    write_atomically(folder / DESCRIPTION_FILE, json.dumps(described, indent=2).encode() + b"\n")


def read_model(folder: Path) -> SavedModel:
    try:
        text, content = (folder / DESCRIPTION_FILE).read_bytes(), (folder / WEIGHTS_FILE).read_bytes()
        description = json.loads(text)
        if description["format"] != FORMAT:
            raise ValueError(f"it has format {description['format']}, and this release reads format {FORMAT}")
        if hashlib.sha256(content).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS_FILE} does not match its checksum in {DESCRIPTION_FILE}")
        weights = safetensors.torch.load(content)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = f"{Path(error.filename).name}: {error.strerror}" if isinstance(error, OSError) else error
        raise ModelError(f"its folder is damaged ({cause}); copy or train it again") from error
    canonical = json.dumps(description, sort_keys=True).encode()
    return SavedModel(description, weights, hashlib.sha256(canonical).hexdigest()[:16])
