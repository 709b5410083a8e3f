"""What the commands that run a pretrained encoder over a file have in common."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from motecast.models.arrays import Singles
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.loading import load_encoder
from motecast.models.devices import choose_device
from motecast.models.errors import ModelError
from motecast.models.forecaster import Observations
from motecast.models.representation.embedding import embeddings, recent_stretch
from motecast.service.catalogue import DEFAULT
from motecast.service.cli import files
from motecast.service.cli.console import progress, say
from motecast.service.errors import InvalidError
from motecast.service.offline.histories import History
from motecast.service.series.settings import Settings
from motecast.service.tables.table import Table, TableSeries

Result = TypeVar("Result")


class Embedded(NamedTuple):
    ids: list[str]
    stretches: list[Tensor]
    vectors: Singles  # [series, size]


def encoder_for(folder: Path | None, settings: Settings, device: str) -> ContrastiveEncoder:
    if settings.model != DEFAULT:
        raise InvalidError("nothing is forecast here, so --model does not apply; choose an encoder with --encoder")
    torch.set_num_threads(1)
    return load_encoder(folder, choose_device(device))[0]


def each_series(table: Table, settings: Settings, use: Callable[[History, Observations], Result]) -> list[Result]:
    """Use the values of every series that allows it, and report the rest."""

    def used(series: TableSeries) -> Result:
        history = History.of(replace(series, history=series.history._replace(covariates={})), settings)
        for note in history.notes:
            say(f"{history.id}: {note}")
        try:
            return use(history, history.observations())
        except ModelError as error:
            raise InvalidError(f"series {series.id!r}: {error}") from None

    return files.each_usable(table.series, used)


def embedded(table: Table, settings: Settings, encoder: ContrastiveEncoder, steps: int) -> Embedded:
    found = dict(
        each_series(
            table, settings, lambda each, seen: (each.id, recent_stretch(encoder, seen.steps, seen.values, steps))
        )
    )
    stretches = list(found.values())
    with progress("Embedding", len(found)) as bar:
        return Embedded(list(found), stretches, embeddings(encoder, stretches, bar.advance))
