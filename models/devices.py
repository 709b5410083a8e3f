"""The choice between CPU and GPU."""

import torch

from motecast.models.errors import ModelError

CPU = torch.device("cpu")
_GPU_CALL_FACTOR = 64


def choose_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    if not torch.cuda.is_available():
        raise ModelError(
            f"--device cuda needs a GPU and a CUDA build of torch, and torch {torch.__version__} finds none; "
            "use --device cpu"
        )
    # By default cuDNN rounds to 10 bits in convolutions and LSTMs, so results would show which device gave them.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def per_call(on_cpu: int, device: torch.device) -> int:
    """How much one call should take. A CPU wants what fits its cache, and a GPU enough to repay each launch."""
    return on_cpu if device.type == "cpu" else _GPU_CALL_FACTOR * on_cpu
