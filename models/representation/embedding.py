"""One unit vector for a whole series, so that a dot product says how alike two series behave."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from motecast.models.arrays import Floats, Integers, Singles
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.loading import standardised
from motecast.models.devices import per_call
from motecast.models.errors import ModelError
from motecast.models.representation.channels import read_targets, readings_for

RECENT_STEPS = 512
FEWEST_VALUES = 16
_VALUES_PER_CALL = 1 << 13  # more would only leave the processor's cache


def device_of(encoder: ContrastiveEncoder) -> torch.device:
    return next(encoder.parameters()).device


def inputs_per_call(encoder: ContrastiveEncoder, values_each: int) -> int:
    return max(per_call(_VALUES_PER_CALL, device_of(encoder)) // values_each, 1)


def recent_stretch(encoder: ContrastiveEncoder, steps: Integers, values: Floats, length: int) -> Tensor:
    """What the encoder reads of `values` [n, target]: up to `length` steps that end on the newest value.

    Returns [time, target], standardised, with NaN in gaps. A target with too few values there is left out,
    unless the encoder reads all targets together.
    """
    readings_for(encoder.channels, values.shape[1])
    is_known = ~np.isnan(values).all(1)
    is_known &= steps > steps[is_known].max(initial=np.iinfo(np.int64).min + length) - length
    steps, values = steps[is_known], values[is_known]
    counts = (~np.isnan(values)).sum(0)
    if (most := counts.max(initial=0)) < FEWEST_VALUES:
        raise ModelError(f"it has {most} values in its newest {length} steps, and an embedding needs {FEWEST_VALUES}")
    stretch = np.full((steps[-1] - steps[0] + 1, values.shape[1]), np.nan)
    stretch[steps - steps[0]] = values
    kept = stretch[:, counts >= FEWEST_VALUES] if encoder.channels == 1 else stretch
    return torch.from_numpy(standardised(kept))


def unit_embeddings(
    encoder: ContrastiveEncoder, stretches: Sequence[Tensor], advance: Callable[[int], None] = lambda _: None
) -> Tensor:
    """[series, size], differentiable. Only equal shapes share a batch, so no series depends on its company."""
    by_shape = defaultdict[torch.Size, list[int]](list)
    for i, stretch in enumerate(stretches):
        by_shape[stretch.shape].append(i)
    found = []
    for shape, members in by_shape.items():
        size = inputs_per_call(encoder, shape.numel())
        for batch in (members[start : start + size] for start in range(0, len(members), size)):
            values = torch.stack([stretches[i] for i in batch]).to(device_of(encoder))
            found.append(read_targets(encoder.embed, encoder.channels, values).mean(1))
            advance(len(batch))
    return nn.functional.normalize(torch.cat(found)[np.concatenate(list(by_shape.values())).argsort()])


@torch.no_grad()
def embeddings(
    encoder: ContrastiveEncoder, stretches: Sequence[Tensor], advance: Callable[[int], None] = lambda _: None
) -> Singles:
    return unit_embeddings(encoder, stretches, advance).cpu().numpy()
