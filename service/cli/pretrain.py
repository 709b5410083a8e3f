"""motecast pretrain"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.console import progress, say
from motecast.service.cli.options import Device, DeviceName


class Method(StrEnum):
    streaming = "streaming"


def pretrain(
    method: Annotated[Method, typer.Option(help="streaming is the default model, trained on synthetic series.")],
    output: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The model's folder.")],
    steps: Annotated[int, typer.Option(min=1, help="Steps of the optimiser.")] = 24_000,
    batch_size: Annotated[int, typer.Option(min=8, max=65_536)] = 512,
    width: Annotated[int, typer.Option(min=8, max=2048, help="Of the network.")] = 128,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = DeviceName.auto,
) -> None:
    """Pretrain an encoder. If it is interrupted, the same command goes on where it stopped."""
    from motecast.models.devices import choose_device
    from motecast.models.training.pretrain import Recipe, pretrain_streaming

    output.mkdir(parents=True, exist_ok=True)
    with progress("Pretraining", steps) as bar:
        recipe = Recipe(steps, batch_size, width, seed)
        pretrain_streaming(
            recipe, output, choose_device(device), lambda done, loss: bar.reach(done, f"loss {loss:.4f}")
        )
    say(f"Saved the model in {output}. Try it with: motecast backtest FILE --horizon N --model {output}")
