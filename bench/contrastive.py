"""What the benchmarks of contrastive encoders share."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from motecast.models.arrays import Floats, Singles
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.pool import Pool
from motecast.models.contrastive.recipe import recipe_for
from motecast.models.contrastive.training import Pretraining


def pretrained(method: str, datasets: Sequence[Sequence[Singles]], **choices: object) -> ContrastiveEncoder:
    """With `steps=0`, the untrained encoder that the same seed starts from."""
    pool = Pool(datasets)
    with TemporaryDirectory() as folder:
        return Pretraining(recipe_for(method, pool, **choices), pool, Path(folder), torch.device("cpu")).run()


@torch.no_grad()
def features_of(encode: Callable[[torch.Tensor], torch.Tensor], series: Singles, batch_size: int = 32) -> Floats:
    batches = (torch.tensor(series[start : start + batch_size]) for start in range(0, len(series), batch_size))
    return np.concatenate([encode(batch).double().numpy() for batch in batches])


def names_and_seeds(words: Sequence[str], names: Collection[str], seeds: int, usage: str) -> tuple[list[str], range]:
    """The part of a benchmark that its arguments choose."""
    if not all(word in names or (word.isdecimal() and int(word)) for word in words):
        raise SystemExit(usage)
    count = next((int(word) for word in words if word.isdecimal()), seeds)
    return [word for word in words if word in names] or list(names), range(count)
