"""motecast anomalies"""

from typing import Annotated

import typer

from motecast.service.cli.console import progress, say
from motecast.service.cli.encoder_options import EncoderFolder, Output
from motecast.service.cli.options import Device, DeviceName, File, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions


@with_model_options
def anomalies(
    file: File,
    settings: Settings,
    layout: TableOptions,
    encoder: EncoderFolder = None,
    window: Annotated[int, typer.Option(min=8, max=4096, help="Steps that are read to score the last of them.")] = 64,
    calibration: Annotated[
        float, typer.Option(min=0, max=1, help="The first share of each series, which sets its threshold.")
    ] = 0.5,
    delay: Annotated[int, typer.Option(min=0, max=10**6, help="Steps after an alarm that raise no other.")] = 7,
    output: Output = None,
    device: Device = DeviceName.auto,
) -> None:
    """Score every step of a file by how little its past implies it (TS2Vec's masked score), and write CSV."""
    from functools import partial

    from motecast.models.representation.anomalies import find_anomalies
    from motecast.service.cli import encoding, files
    from motecast.service.cli.reading import read_file
    from motecast.service.offline.anomalies import HEADER, Scored, lines_of
    from motecast.service.tables.writer import write_csv

    if not calibration > 0:
        raise InvalidError("--calibration must be a share above 0, such as 0.5")
    network = encoding.encoder_for(encoder, settings, device)
    if network.method != "ts2vec":
        raise InvalidError(f"the score needs an encoder that learnt from masked steps: ts2vec, not {network.method}")
    table = read_file(file, layout)
    rows = sum(len(series.history.stamps) for series in table.series)
    with files.output_to(output, file) as destination, progress("Scoring", rows) as bar:
        find = partial(
            find_anomalies, network, window=window, calibration=calibration, delay=delay, advance=bar.advance
        )
        found = encoding.each_series(
            table, settings, lambda each, seen: Scored(each, seen, find(seen.steps, seen.values))
        )
        show_time = files.time_style(each.history for each in found)
        write_csv([HEADER], destination)
        write_csv((line for each in found for line in lines_of(each, show_time)), destination)
    say(f"Alarms: {sum(each.anomalies.alarms.sum() for each in found):,}, in {len(found):,} series.")
