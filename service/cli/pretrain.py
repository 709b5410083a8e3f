"""motecast pretrain"""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from motecast.service.cli.console import Bar, progress, say
from motecast.service.cli.options import Device, DeviceName, Overwrite, Seed, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions

_SYNTHETIC_SERIES = 20_000  # at most
_CONTRASTIVE = "For ts2vec, cost and tfc"


class Method(StrEnum):
    ts2vec = "ts2vec"
    cost = "cost"
    tfc = "tfc"
    streaming = "streaming"


class LossName(StrEnum):
    infonce = "infonce"
    moco = "moco"
    nce = "nce"
    triplet = "triplet"


def _contrastive(description: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel=_CONTRASTIVE, **limits)


@with_model_options
def pretrain(
    method: Annotated[Method, typer.Option(help="Try ts2vec first. streaming is the default forecasting model.")],
    output: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The model's folder.")],
    settings: Settings,
    layout: TableOptions,
    files: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, dir_okay=False, metavar="FILE", help="Tables to pool. Default: synthetic."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps of the optimiser.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, max=65_536, help="Samples in a step.")] = None,
    width: Annotated[int | None, typer.Option(min=8, max=2048, help="Of the network.")] = None,
    loss: Annotated[LossName | None, _contrastive("Default: moco for cost, otherwise infonce.")] = None,
    window: Annotated[int | None, _contrastive("Steps in a sample.", min=8, max=3000)] = None,
    size: Annotated[int | None, _contrastive("Of a feature; an even number.", min=2, max=1024)] = None,
    depth: Annotated[int | None, _contrastive("Blocks of convolutions.", min=1, max=12)] = None,
    mixup: Annotated[
        float | None, _contrastive("Blend files by Beta(A, A), such as 0.2. Default: off.", min=0, max=10, metavar="A")
    ] = None,
    summarises: Annotated[
        bool | None, _contrastive("With ts2vec, learn embeddings that say which series behave alike.", "--summarises")
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    device: Device = DeviceName.auto,
) -> None:
    """Pretrain an encoder on unlabelled series. If it is interrupted, the same command goes on where it stopped."""
    from motecast.service.catalogue import DEFAULT
    from motecast.service.offline.training import check_output

    if settings.model != DEFAULT:
        raise InvalidError("pretrain starts from nothing, so --model does not apply; name the new model with --output")
    shared = _given(steps=steps, batch_size=batch_size, width=width, seed=seed)
    own = _given(loss=loss, window=window, size=size, depth=depth, mixup=mixup, summarises=summarises)
    if method is Method.streaming and (files or own):
        unwanted = "FILE" if files else f"--{next(iter(own))}"
        raise InvalidError(f"--method streaming takes no {unwanted}; that is for ts2vec, cost and tfc")
    check_output(output, overwrite=overwrite)
    if method is Method.streaming:
        _pretrain_streaming(shared, output, device)
    else:
        _pretrain_contrastive(method, files or [], settings, layout, shared | own, output, device)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _reporter(bar: Bar) -> Callable[[int, float], None]:
    return lambda done, loss: bar.reach(done, f"loss {loss:.4f}")


def _pretrain_streaming(choices: dict[str, Any], output: Path, device: str) -> None:
    from motecast.models.devices import choose_device
    from motecast.models.training.pretrain import Recipe, pretrain_streaming

    recipe = Recipe(**choices)
    with progress("Pretraining", recipe.steps) as bar:
        pretrain_streaming(recipe, output, choose_device(device), _reporter(bar))
    say(f"Saved the model in {output}. Try it with: motecast backtest FILE --horizon N --model {output}")


def _pretrain_contrastive(
    method: str,
    paths: list[Path],
    settings: Settings,
    layout: TableOptions,
    choices: dict[str, Any],
    output: Path,
    device: str,
) -> None:
    from motecast.models.contrastive.pool import Pool
    from motecast.models.contrastive.recipe import recipe_for
    from motecast.models.contrastive.training import Pretraining
    from motecast.models.devices import choose_device
    from motecast.service.cli.files import each_usable, histories_of
    from motecast.service.cli.reading import read_file
    from motecast.service.offline.pretraining import series_of, synthetic_series

    chosen_device, datasets = choose_device(device), []
    for path in paths:
        table = read_file(path, layout)
        try:
            datasets.append([one for some in each_usable(histories_of(table, settings), series_of) for one in some])
        except InvalidError as error:
            raise InvalidError(f"{path}: {error}") from None
    if not paths:
        say("No FILE is given, so the series are synthetic.")
        datasets.append(synthetic_series(min(20 * choices.get("steps", 200), _SYNTHETIC_SERIES), choices["seed"]))
    pool = Pool(datasets)
    recipe = recipe_for(method, pool, **choices)
    run = Pretraining(recipe, pool, output, chosen_device)
    verb = f"Resuming at step {run.done}" if run.done else "Pretraining"
    say(f"{verb} on {sum(map(len, datasets)):,} series: {recipe.samples:,} samples of {recipe.window} steps.")
    with progress("Pretraining", recipe.steps) as bar:
        run.run(_reporter(bar))
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in asdict(recipe).items()
        if value is not False
    ]
    run.save(" ".join(["motecast pretrain", *(shlex.quote(path.name) for path in paths), *options, "--output DIR"]))
    say(f"Saved the encoder in {output}. Try it with: motecast embed FILE --encoder {shlex.quote(str(output))}")
