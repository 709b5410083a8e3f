"""The decorator that compiles step-by-step recurrences with numba."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Everything in fast-math except the promise that there are no NaNs: NaN marks a missing value.
_FAST_MATH = {"arcp", "contract", "nsz", "reassoc"}


def _cache_folder() -> Path:
    """A folder named after all the models' sources: numba misses a change to a callee or a constant in another file."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "motecast" / digest.hexdigest()[:16]


_CACHE_FOLDER = str(_cache_folder())


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later runs."""
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = previous
