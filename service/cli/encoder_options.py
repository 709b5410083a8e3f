"""Options of the commands that use a pretrained encoder."""

from pathlib import Path
from typing import Annotated

import typer

EncoderFolder = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, metavar="DIR", help="A folder that pretrain wrote. Default: the shipped TS2Vec."
    ),
]
FineTune = Annotated[bool, typer.Option("--fine-tune", help="Also train the pretrained encoder's own weights.")]
RecentSteps = Annotated[int, typer.Option(min=16, max=65_536, help="The newest steps of each series that are read.")]
Output = Annotated[Path | None, typer.Option(dir_okay=False, metavar="CSV", help="Default: standard output.")]
