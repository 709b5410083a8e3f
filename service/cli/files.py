"""What the commands that work on a file have in common."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
import torch

from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.cli.console import say
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.offline.histories import History
from motecast.service.offline.replay import Visit
from motecast.service.series.futures import Assumed
from motecast.service.series.horizons import parse_horizon, span_after, steps_in
from motecast.service.series.outlook import Answer
from motecast.service.series.rows import LOCAL
from motecast.service.series.settings import Settings
from motecast.service.tables.checks import checked
from motecast.service.tables.table import PlannedFuture, Table
from motecast.service.timeline.step import Step

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_REPEATS = 3


def horizon_of(text: str) -> int | Step:
    try:
        return parse_horizon(text)
    except InvalidError as error:
        raise InvalidError(f"--horizon: {error}") from None


def catalogue_for(model: str, device: str) -> tuple[Catalogue, str]:
    """A catalogue that holds --model, which is `default` or a model's folder, and its name there."""
    torch.set_num_threads(1)
    folder = Path(model).resolve()
    if model != DEFAULT and not folder.is_dir():
        raise InvalidError(f"--model {model} is not a folder; give default, or a folder that train or pretrain wrote")
    catalogue = Catalogue.on(device)
    if model != DEFAULT:
        catalogue.add_folder(str(folder), folder)
    return catalogue, model if model == DEFAULT else str(folder)


def each_usable(items: Iterable[Item], make: Callable[[Item], Result]) -> list[Result]:
    """Make what can be made and report the rest. It is an error only if nothing can."""
    results, errors = [], []
    for item in items:
        try:
            results.append(make(item))
        except InvalidError as error:
            errors.append(error)
    if errors and not results:
        raise errors[0]
    for failure in errors:
        say(f"Skipped: {failure}")
    return results


def histories_of(table: Table, settings: Settings) -> list[History]:
    return each_usable(checked(table, settings).series, lambda series: History.of(series, settings, table.first_line))


def assumed_of(history: History, future: PlannedFuture | None, horizon: int | Step) -> Assumed:
    """The file's planned covariates at each step of the horizon. It is an error if one falls short."""
    definition, grid = history.definition, history.definition.grid
    if future is None or grid is None:
        return {}
    span = span_after(grid, int(history.steps[-1]), steps_in(horizon, grid.step))
    steps = grid.steps_of(future.instants(grid.zone)).tolist()
    known = {column.name for column in definition.columns} - set(definition.settings.past_covariates)
    assumed = {}
    for name in sorted(known & set(future.values)):
        by_step = {step: value for step, value in zip(steps, future.values[name], strict=True) if value is not None}
        assumed[name] = path = [by_step.get(step) for step in span.steps.tolist()]
        if None in path:
            raise InvalidError(
                f"series {history.id!r}: the future of {name!r} has no value for {span.times[path.index(None)]}; "
                f"add rows up to {span.times[-1]}, shorten --horizon, or list it in --past-covariates"
            )
    return assumed


def time_style(histories: Iterable[History]) -> Callable[[str], str]:
    """Write times as the file did: without a zone if it had none, and as dates if it had no times of day."""
    grids = [(history.definition.grid, history.rows.tags) for history in histories]
    if not all(grid and np.all(tags & LOCAL) for grid, tags in grids):
        return str
    if all(grid and grid.is_of_dates() for grid, _ in grids):
        return lambda time: time[:10]
    return lambda time: time.removesuffix("Z").replace("T", " ")


def answers_of(visits: Iterable[Visit], *, with_caveats: bool) -> Iterator[tuple[str, Answer]]:
    """The answers, with their notes and failures reported. It is an error if there is no answer at all."""
    said, noted, failure, has_answer = Counter[str](), set[str](), None, False
    for history, _, answer in visits:
        notes = [] if history.id in noted else history.notes
        noted.add(history.id)
        if isinstance(answer, MotecastError):
            failure, notes = answer, [*notes, f"Skipped: {answer}"]
        else:
            has_answer, notes = True, notes + answer["notes"] * with_caveats
            yield history.id, answer
        for note in notes:
            said[note] += 1
            if said[note] <= _MOST_REPEATS:
                say(f"{history.id}: {note}")
    for note, count in said.items():
        if count > _MOST_REPEATS:
            say(f"{count - _MOST_REPEATS} more: {note}")
    if failure and not has_answer:
        raise InvalidError("no series could be forecast")


@contextmanager
def output_to(path: Path | None, source: Path) -> Iterator[IO[str]]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None:
        yield sys.stdout
        return
    if path.exists() and path.samefile(source):
        raise InvalidError(f"--output {path} is the input file; choose another name")
    is_plain_file = not path.is_symlink() and (path.is_file() or not path.exists())
    partial = path.with_name(f".{path.name}.partial") if is_plain_file else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        if is_plain_file and partial.exists():
            partial.unlink()
