"""The series that a windowed model is trained on: the design that suits them, and their split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.errors import ModelError
from motecast.models.forecaster import Observations, Shape
from motecast.models.windowed.design import Design, check_fit, columns_named
from motecast.models.windowed.memory import blank_buffer, memory_of
from motecast.models.windowed.tape import Tape

FEWEST_TO_FIT, FEWEST_TO_VALIDATE = 20, 4  # values of each target
_LONGEST_MEMORY = 2048
_RUN_UP = 256  # observations that the filter sees before those it is scored on
_MOST_SCORED = 8192


class Example(NamedTuple):
    name: str
    shape: Shape
    observations: Observations


class Trial(NamedTuple):
    """Consecutive observations of one series, whose last ones are held out."""

    observed: Integers
    held_out: int


def _tape_of(design: Design, example: Example) -> Tape:
    return Tape.read(design, memory_of(design, blank_buffer(design)), example.shape, example.observations)


def _tamed(column: Floats) -> Floats:
    """Without its extremes, unless it is a flag, whose rare ones are all that it says."""
    known = column[~np.isnan(column)]
    if np.isin(known, (0, 1)).all():
        return column
    return np.asarray(column.clip(np.quantile(known, 0.01, method="higher"), np.quantile(known, 0.99, method="lower")))


def _centre_and_scale(column: Floats) -> tuple[float, float]:
    known = _tamed(column[~np.isnan(column)])
    centre = float(known.mean()) if len(known) else 0.0
    return centre, 0.5 if np.isin(known, (0, 1)).all() else float(known.std()) or abs(centre)


def _persistence(columns: Sequence[Floats]) -> float:
    """The lag-1 autocorrelation of one channel, averaged over series."""
    correlations = []
    for column in map(_tamed, columns):
        if np.isfinite(column).any() and (centred := np.nan_to_num(column - np.nanmean(column))).any():
            centred /= np.abs(centred).max()
            correlations.append(centred[1:] @ centred[:-1] / (centred @ centred))
    return max(float(np.mean(correlations or [0.0])), 0.0)


def _with_memory(design: Design, examples: Sequence[Example]) -> Design:
    """The longest memory whose centre keeps up with the series nearly as well as any."""
    designs = [replace(design, memory=_LONGEST_MEMORY)]
    while (shorter := designs[-1].memory // 2) >= max(design.window, 16):
        designs.append(replace(design, memory=shorter))
    log_distances = []
    for example in examples[:: len(examples) // 64 + 1]:
        values = example.observations.values
        distances = np.abs([values - _tape_of(each, example).centres for each in designs])
        for target, is_known in enumerate(~np.isnan(values.T)):
            if is_known.any():
                log_distances.append(np.log(np.median(distances[:, is_known, target], 1) + 1e-100))
    lags = np.mean(log_distances or [np.zeros(len(designs))], 0)
    return designs[np.argmax(lags < lags.min() + 0.15)]


def _default_window(shape: Shape, length: int) -> int:
    """A little over one main cycle, if that is short enough for a network and for the series."""
    cycle = shape.main_cycle or 0
    return max(min(max(cycle + 2, 16) if cycle <= 60 else 32, length // 2), 1)


def design_for(examples: Sequence[Example], encoder: str, window: int | None, width: int) -> Design:
    shape = examples[0].shape
    names = tuple(sorted({name for example in examples for name in example.shape.covariates}))
    for example in examples:
        try:
            check_fit(shape.targets, names, example.shape)
        except ModelError as error:
            raise ModelError(f"series {example.name!r} is unlike the others: {error}; train it apart") from None
    covariates = [columns_named(names, each.shape, each.observations.covariates) for each in examples]
    channels = [np.hstack([each.observations.values, own]).T for each, own in zip(examples, covariates, strict=True)]
    frames = [_centre_and_scale(column) for column in np.concatenate(covariates).T]
    length = max(len(example.observations.steps) for example in examples)
    design = Design(
        encoder,
        window or _default_window(shape, length),
        width,
        shape.targets,
        names,
        tuple(sorted({name for example in examples for name in example.shape.past_only})),
        tuple(cycle for cycle in shape.cycles if 1.5 * cycle <= length),
        _LONGEST_MEMORY,
        tuple(centre for centre, _ in frames),
        tuple(scale or 1.0 for _, scale in frames),
        tuple(map(_persistence, zip(*channels, strict=True))),
    )
    return _with_memory(design, examples)


@dataclass(frozen=True)
class Corpus:
    design: Design
    tape: Tape
    fitted: list[Integers]  # for each series, the observations to learn from
    trials: list[Trial]

    @classmethod
    def of(cls, examples: Sequence[Example], encoder: str, window: int | None, width: int, held_out: float) -> "Corpus":
        """Hold out the last share of each series for validation."""
        lengths = [len(example.observations.steps) for example in examples]
        cuts = [max(round(length * (1 - held_out)), 1) for length in lengths]
        early = [
            each._replace(observations=each.observations.part(slice(cut)))
            for each, cut in zip(examples, cuts, strict=True)
        ]
        design = design_for(early, encoder, window, width)
        tape = Tape.joined([_tape_of(design, example) for example in examples])
        spans = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
        share = max(_MOST_SCORED // len(spans), 32)
        trials = [
            Trial(span[max(cut - _RUN_UP, 0) : cut + share], len(span[cut : cut + share]))
            for span, cut in zip(spans, cuts, strict=True)
            if cut < len(span)
        ]
        fitted = [span[:cut] for span, cut in zip(spans, cuts, strict=True)]
        corpus = cls(design, tape, fitted, trials[:: len(trials) * share // (2 * _MOST_SCORED) + 1])
        corpus._check_size()
        return corpus

    def _check_size(self) -> None:
        is_usable = ~np.isnan(self.tape.outcomes)
        to_fit = is_usable[np.concatenate(self.fitted)].sum(0).min()
        to_validate = np.min(sum(is_usable[observed[-count:]].sum(0) for observed, count in self.trials))
        if to_fit < FEWEST_TO_FIT or to_validate < FEWEST_TO_VALIDATE:
            raise ModelError(
                f"there is too little to train on: {to_fit} usable values to fit and {to_validate} to validate, "
                f"where each target needs {FEWEST_TO_FIT} and {FEWEST_TO_VALIDATE}; missing values, and those of "
                "a series that has never varied, do not count. The default model needs no training"
            )

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in self.tape:
            digest.update(part.tobytes())
        return digest.hexdigest()
