"""motecast train"""

import json
import shlex
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.console import progress, say
from motecast.service.cli.encoder_options import FineTune
from motecast.service.cli.options import Device, DeviceName, File, Overwrite, Seed, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions


class EncoderName(StrEnum):
    pointwise = "pointwise"
    mlp = "mlp"
    lstm = "lstm"
    transformer = "transformer"
    pretrained = "pretrained"


class PosteriorName(StrEnum):
    gated = "gated"
    iaf = "iaf"


def _encoder_of(given: str, *, fine_tune: bool) -> tuple[str, Path | None]:
    """The kind of encoder, and the folder of a pretrained one that is not the shipped one."""
    if given not in list(EncoderName):
        if not given or not Path(given).is_dir():
            raise InvalidError(
                f"--encoder {given} is neither one of {', '.join(EncoderName)} nor a folder that pretrain wrote"
            )
        return EncoderName.pretrained.value, Path(given)
    if fine_tune and given != EncoderName.pretrained:
        raise InvalidError(f"--fine-tune needs a pretrained encoder, and {given} starts from nothing; leave it out")
    return given, None


@with_model_options
def train(
    file: File,
    encoder: Annotated[
        str,
        typer.Option(
            metavar="NAME|DIR",
            help=f"What reads the window: {', '.join(EncoderName)} (the shipped TS2Vec), "
            "or a folder that pretrain wrote. Try mlp first.",
        ),
    ],
    output: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The model's folder.")],
    settings: Settings,
    layout: TableOptions,
    fine_tune: FineTune = False,
    posterior: Annotated[
        PosteriorName, typer.Option(help="Over χ in training: gated autoregressive, or inverse autoregressive flow.")
    ] = PosteriorName.gated,
    window: Annotated[
        int | None, typer.Option(min=1, max=512, help="Steps that the encoder reads. Default: about one cycle.")
    ] = None,
    width: Annotated[int, typer.Option(min=4, max=512, help="Of the encoder's layers.")] = 32,
    rounds: Annotated[int, typer.Option(min=1, help="The most in each stage; validation may stop it sooner.")] = 40,
    reweight: Annotated[
        bool, typer.Option("--reweight", help="Let old rows fade, as far as they are unlike the newest.")
    ] = False,
    horizon: Annotated[
        str | None, typer.Option(metavar="N", help="Of the closing backtest. Default: about one cycle.")
    ] = None,
    windows: Annotated[int | None, typer.Option(min=1, help="Held out for the backtest. Default: up to 20.")] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    device: Device = DeviceName.auto,
) -> None:
    """Train a model on a file, and backtest it beside the default. If it is interrupted, the same command goes on."""
    kind, pretrained = _encoder_of(encoder, fine_tune=fine_tune)

    from motecast.models.folders import save_model
    from motecast.models.training.dynaconf import Recipe, Training
    from motecast.service.catalogue import DEFAULT
    from motecast.service.cli import files
    from motecast.service.cli.reading import read_file
    from motecast.service.offline import training

    if settings.model != DEFAULT:
        raise InvalidError("train starts from nothing, so --model does not apply; name the new model with --output")
    if pretrained and pretrained.resolve() == output.resolve():
        raise InvalidError(f"--output {output} is the encoder's folder; give the model its own")
    training.check_output(output, overwrite=overwrite)
    steps_ahead = None if horizon is None else files.horizon_of(horizon)
    histories = files.histories_of(read_file(file, layout), settings)
    training.check_alike(histories)
    plan = training.held_out_windows(histories, steps_ahead, windows)
    tours = files.each_usable(histories, plan.tour_of)
    catalogue, _ = files.catalogue_for(DEFAULT, device)

    recipe = Recipe(kind, posterior.value, window, width, rounds, seed=seed, pretrained=pretrained, fine_tune=fine_tune)
    recipe = replace(recipe, reweight=reweight)
    run = Training(list(map(training.example_of, tours)), recipe, output, catalogue.device)
    verb = "Resuming" if run.is_resumed else "Training"
    say(f"{verb} on {len(tours)} series, with a window of {run.corpus.design.window} steps.")
    if run.relevant:
        say(f"The reweighted history is worth {run.relevant.effective_share:.0%} of the rows.")
    with progress("Training", 2 * rounds) as bar:
        trained = run.run(
            lambda at: bar.reach(
                at.rounds + rounds * (at.stage == "dynamic"), f"{at.stage} model, validation CRPS {at.best_crps:.4f}"
            )
        )
    forecasts = sum(len(tour.stops) for tour in tours)
    with progress("Backtesting", len(training.CONTENDERS) * forecasts) as bar:
        standings = training.contest(tours, trained, catalogue, bar.advance)
    backtest = {"horizon": plan.horizon, "forecasts": forecasts, "winner": standings[0].name}
    save_model(output, trained.dynamic.description | {"backtest": backtest}, trained.dynamic.weights)
    run.checkpoint.discard()

    print(f"{forecasts} forecasts of {plan.horizon} steps, on rows that training never saw (lower loss is better):\n")
    print(f"{'model':<14}  {'loss ÷ trained':>14}  {'80% coverage':>12}")
    for name, loss, coverage in standings:
        print(f"{name:<14}  {loss:>14.3f}  {coverage:>12.0%}")
    folder = output.resolve()
    print(f"\n{training.verdict_of(standings)}\n\nThe trained model is in {output}. To serve it:")
    print(f"  motecast serve --models {shlex.quote(str(folder.parent))}")
    print(f"  PUT /v1/series/ID with {json.dumps({'model': folder.name})}")
