"""Numbers stored in 32 bits: the upper half of a float64.

They keep six digits and the whole range, which float32 lacks. So they suit differences, in a series' own units.
"""

import numpy as np
from numpy.typing import NDArray

from motecast.models.kernels import kernel

Narrows = NDArray[np.uint32]

MISSING = 0x7FF80000  # NaN


@kernel
def narrow(value: float) -> np.uint32:
    return np.uint32((np.float64(value).view(np.uint64) + np.uint64(1 << 31)) >> np.uint64(32))


@kernel
def widen(bits: np.uint32) -> float:
    return float(np.uint64(np.uint64(bits) << np.uint64(32)).view(np.float64))
