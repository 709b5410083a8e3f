"""The choice between CPU and GPU."""

import torch

from motecast.models.errors import ModelError


def choose_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError(
            f"--device cuda needs a GPU and a CUDA build of torch, and torch {torch.__version__} finds none; "
            "use --device cpu"
        )
    return torch.device(name)
