"""Everything that decides what pretraining makes of a pool."""

from dataclasses import dataclass, replace
from typing import Any

from motecast.models.contrastive.pool import Pool
from motecast.models.errors import ModelError


@dataclass(frozen=True)
class Recipe:
    method: str
    loss: str
    batch_size: int
    window: int
    size: int = 320
    width: int = 64
    depth: int = 10
    steps: int = 200
    mixup: float = 0.0  # both parameters of the Beta distribution; off, since it gains nothing in the pooling benchmark
    summarises: bool = False
    seed: int = 0

    @property
    def samples(self) -> int:
        """The budget, which does not grow with the pool."""
        return self.steps * self.batch_size


_USUAL = {
    "ts2vec": Recipe("ts2vec", "infonce", batch_size=8, window=512),
    "cost": Recipe("cost", "moco", batch_size=128, window=201),
    "tfc": Recipe("tfc", "infonce", batch_size=128, window=178, size=256, width=32, depth=3),
}


def recipe_for(method: str, pool: Pool, **choices: Any) -> Recipe:
    """The method's usual recipe, but for the choices that are not None."""
    usual = replace(_USUAL[method], steps=200 if pool.size <= 100_000 else 600)
    recipe = replace(usual, **{name: value for name, value in choices.items() if value is not None})
    if recipe.summarises and method != "ts2vec":
        raise ModelError(f"--summarises is for ts2vec, not {method}")
    if recipe.size % 2:
        raise ModelError(f"--size must be even, not {recipe.size}")
    return replace(recipe, window=min(recipe.window, pool.longest))
