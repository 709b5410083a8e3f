"""A pretend GPU. It computes on the CPU, but keeps track of which memory is "cuda" and refuses what CUDA refuses.

It sees torch's calls and not what they do inside, so of a backward pass it checks only cuDNN's rule for LSTMs.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
# These only look at their arguments, or move them.
_TAKE_ANY_DEVICE = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "backward"}
_READ_A_VALUE = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "nonzero"}
_PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "einsum"}


class RefusedError(Exception):
    """CUDA would have raised an error. Not a RuntimeError, so that no handler hides it."""


def _is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _placed(tensor):
    tensor.untyped_storage().is_on_gpu = True
    return tensor


def _leaves(value):
    if isinstance(value, tuple | list | dict):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(part)]
    return [value]


def _tensors(value):
    return [leaf for leaf in _leaves(value) if isinstance(leaf, Tensor)]


def _refuse_backward(_):
    raise RefusedError("cudnn RNN backward can only be called in training mode")


class PretendGpu(TorchFunctionMode):
    """`counts` has its launches, and its waits: the copies in either direction."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, options or {}
        if name == "__get__":
            return self._attribute(function, *arguments)
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, arguments[0], arguments[1:], options)
        if name in _TAKE_ANY_DEVICE:
            return function(*arguments, **options)
        is_asked = options.get("device") is not None and torch.device(options["device"]).type == "cuda"
        if is_asked:
            options = options | {"device": "cpu"}
        elif not any(map(_is_there, _tensors((arguments, options)))):
            return function(*arguments, **options)
        self._check(name, arguments, options, is_asked)
        result = function(*arguments, **options)
        self.counts["waits"] += name in _READ_A_VALUE or name in ("tensor", "as_tensor")
        self.counts["launches"] += bool(_tensors(result))
        if name == "as_tensor":
            result = result.clone()  # it may share the memory of an array
        for tensor in _tensors(result):
            _placed(tensor)
        if name == "lstm" and result[0].requires_grad and not arguments[6]:
            result[0].register_hook(_refuse_backward)
        return result

    @staticmethod
    def _attribute(getter, tensor):
        value, name = getter(tensor), getattr(getter.__self__, "__name__", None)
        if not _is_there(tensor):
            return value
        if isinstance(value, Tensor):
            return _placed(value)
        return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, value)

    def _moved(self, name, tensor, arguments, options):
        if name != "to":
            is_wanted_there, dtype = name == "cuda", None
        elif arguments and isinstance(arguments[0], Tensor):
            is_wanted_there, dtype = _is_there(arguments[0]), arguments[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
            is_wanted_there = _is_there(tensor) if device is None else device.type == "cuda"
        is_copied = is_wanted_there != _is_there(tensor)
        self.counts["waits"] += is_copied
        moved = tensor.to(dtype or tensor.dtype, copy=is_copied)
        return _placed(moved) if is_wanted_there else moved

    @staticmethod
    def _check(name, arguments, options, is_asked):
        if name in ("numpy", "__array__"):
            raise RefusedError("can't convert a cuda tensor to numpy")
        if (generator := options.get("generator")) and generator.device.type != "cuda":
            raise RefusedError(f"{name} expected a cuda generator")
        if is_asked or name == "__deepcopy__":
            return
        if name in ("__getitem__", "__setitem__"):
            tensor, index, *value = arguments
            if not _is_there(tensor) and any(map(_is_there, _tensors(index))):
                raise RefusedError("indices should be either on the cpu or on the same device as the indexed tensor")
            # An index may be on the CPU, and so may what is assigned to a plain slice, which is a copy.
            is_slice = not any(isinstance(part, Tensor | np.ndarray) for part in _leaves(index))
            arguments = () if is_slice else (tensor, *value)
        for leaf in _leaves((arguments, options)):
            if isinstance(leaf, np.ndarray) or (isinstance(leaf, Tensor) and leaf.ndim and not _is_there(leaf)):
                raise RefusedError(f"{name} expected all tensors to be on the same device")
        is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
        if is_in_place and isinstance(arguments[0], Tensor) and not _is_there(arguments[0]):
            raise RefusedError(f"{name} cannot write a cuda result to the cpu")
        if name in _PRODUCTS and any(tensor.dtype == torch.int64 for tensor in _tensors(arguments)):
            raise RefusedError(f"{name} is not implemented for integers on cuda")


@contextmanager
def pretend_gpu():
    """Within it, this thread finds a GPU."""
    autocast = torch.autocast
    stand_ins = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.is_bf16_supported": lambda including_emulation: True,
        "torch.cuda.get_rng_state": lambda device: torch.get_rng_state(),
        "torch.cuda.set_rng_state": lambda state, device: torch.set_rng_state(state),
        "torch.backends.cudnn.is_acceptable": lambda tensor: False,
        "torch.autocast": lambda device_type, *arguments, **options: autocast("cpu", *arguments, **options),
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(name, stand_in))
        yield stack.enter_context(PretendGpu())
