"""Training DynaConF on a user's series, in rounds that stop on validation CRPS and resume from a checkpoint."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from motecast.models.contrastive.loading import load_encoder
from motecast.models.errors import ModelError
from motecast.models.folders import SavedModel
from motecast.models.training.checkpoints import Checkpoint
from motecast.models.training.corpus import Corpus, Example
from motecast.models.training.relevance import relevant
from motecast.models.training.stages import DynamicStage, StaticStage
from motecast.models.training.validation import validation_crps
from motecast.models.windowed.encoders import HEADS, PRETRAINED, Pretrained
from motecast.models.windowed.forecaster import Weights

STAGES = ("static", "dynamic")


@dataclass(frozen=True)
class Recipe:
    encoder: str
    posterior: str = "gated"
    window: int | None = None  # by default a little over one main cycle
    width: int = 32
    rounds: int = 40  # at most, of each stage
    patience: int = 6  # rounds without a better validation CRPS that end a stage
    held_out: float = 0.2  # the share of each series that validates
    seed: int = 0
    pretrained: Path | None = None  # the folder of the encoder "pretrained"; by default the shipped one
    fine_tune: bool = False  # or else that encoder stays frozen
    reweight: bool = False  # the static stage favours the history that is like the newest rows


@dataclass
class Progress:
    stage: str
    rounds: int = 0
    best_round: int = 0
    best_crps: float = np.inf


class Trained(NamedTuple):
    dynamic: SavedModel
    static: SavedModel  # as it was after the first stage, with χ = 0


class Training:
    """A run that keeps its checkpoint in `folder`, and goes on from one that it finds there."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, folder: Path, device: torch.device) -> None:
        if recipe.encoder == "transformer" and recipe.width % HEADS:
            raise ModelError(f"a transformer's width must be a multiple of {HEADS}, and {recipe.width} is not")
        self.recipe = recipe
        self.corpus = Corpus.of(examples, recipe.encoder, recipe.window, recipe.width, recipe.held_out)
        self.relevant = relevant(self.corpus) if recipe.reweight else None
        with torch.random.fork_rng(devices=[]):
            self._source = None
            if recipe.encoder == PRETRAINED:
                source, self._source = load_encoder(recipe.pretrained, device)
                self.corpus = replace(self.corpus, design=replace(self.corpus.design, pretrained=source.description()))
            torch.manual_seed(recipe.seed)
            self.weights = Weights(self.corpus.design).to(device)
            if isinstance(encoder := self.weights.network.encoder, Pretrained):
                encoder.backbone.requires_grad_(recipe.fine_tune).load_state_dict(source.state_dict())
            static, dynamic = (
                StaticStage(self.corpus, self.weights, self.relevant),
                DynamicStage(self.corpus, self.weights, recipe.posterior),
            )
        self._stages: dict[str, StaticStage | DynamicStage] = {"static": static, "dynamic": dynamic}
        self._best = {stage: copy.deepcopy(self.weights) for stage in STAGES}
        self.checkpoint = Checkpoint(
            folder,
            asdict(recipe) | {"data": self.corpus.digest(), "pretrained": self._source},
            {"weights": self.weights, "posteriors": dynamic.all_posteriors, **self._best},
            {"static": static.network_optimiser, "network": dynamic.network_optimiser, "chi": dynamic.chi_optimiser},
        )
        saved = self.checkpoint.restore() or {}
        self.is_resumed = bool(saved)
        self._progress = {stage: Progress(**saved.get(stage, {"stage": stage})) for stage in STAGES}

    def run(self, report: Callable[[Progress], None] = lambda _: None) -> Trained:
        """Reports after each round. The checkpoint stays until the caller, having saved the model, discards it."""
        for progress in self._progress.values():
            while progress.rounds < min(self.recipe.rounds, progress.best_round + self.recipe.patience):
                self._run_round(progress)
                self.checkpoint.save({stage: asdict(each) for stage, each in self._progress.items()})
                report(progress)
            if not np.isfinite(progress.best_crps):
                self.checkpoint.discard()
                raise ModelError(f"training of the {progress.stage} model diverged; try another seed or encoder")
        return Trained(self._saved("dynamic"), self._saved("static"))

    def _run_round(self, progress: Progress) -> None:
        stage = self._stages[progress.stage]
        rng = np.random.default_rng([self.recipe.seed, STAGES.index(progress.stage), progress.rounds])
        if not progress.rounds:
            self.weights.load_state_dict(self._best["static"].state_dict())
            stage.start(rng)
            if progress.stage == "static":
                self._validate(progress)  # the linear term alone may be the best there is
        stage.run_round(rng)
        progress.rounds += 1
        self._validate(progress)

    def _validate(self, progress: Progress) -> None:
        priors = self.weights.priors(adapts=progress.stage == "dynamic")
        crps = validation_crps(self.corpus, self.weights.network, priors)
        if crps < progress.best_crps:
            progress.best_round, progress.best_crps = progress.rounds, crps
            self._best[progress.stage].load_state_dict(self.weights.state_dict())

    def _saved(self, stage: str) -> SavedModel:
        progress = self._progress[stage]
        training = {
            "posterior": self.recipe.posterior,
            "seed": self.recipe.seed,
            "series": len(self.corpus.fitted),
            "rounds": progress.best_round,
            "validation_crps": progress.best_crps,
        }
        if self.relevant:
            training |= {"effective_share": self.relevant.effective_share}
        if self._source:
            training |= {"pretrained_from": self._source, "fine_tuned": self.recipe.fine_tune}
        description = asdict(self.corpus.design) | {"adapts": stage == "dynamic", "training": training}
        return SavedModel(description, self._best[stage].state_dict(), stage)
