"""motecast forecast"""

from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.console import progress
from motecast.service.cli.options import Device, DeviceName, File, Horizon, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions


@with_model_options
def forecast(
    file: File,
    horizon: Horizon,
    settings: Settings,
    layout: TableOptions,
    quantiles: Annotated[str | None, typer.Option(help="Levels, with commas. Default: 0.1 to 0.9.")] = None,
    total: Annotated[bool, typer.Option("--total", help="Forecast the horizon's total instead of each step.")] = False,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="CSV", help="Default: standard output.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="PNG", help="Also draw the first 12 series.")
    ] = None,
    device: Device = DeviceName.auto,
) -> None:
    """Forecast every series in a file, with no server, and write CSV."""
    from motecast.service.api.schemas import ForecastQuery, validated
    from motecast.service.cli import files
    from motecast.service.cli.reading import read_file
    from motecast.service.offline.replay import Stop, Tour, replay
    from motecast.service.tables.writer import forecast_lines, write_csv

    if plot and total:
        raise InvalidError("--plot draws steps, so it does not go with --total")
    given = {"horizon": horizon, "aggregate": "sum" if total else None} | (
        {"quantiles": quantiles} if quantiles else {}
    )
    query = validated(ForecastQuery, given)
    table = read_file(file, layout)
    histories, futures = files.histories_of(table, settings), {series.id: series.future for series in table.series}
    questions = (query.question(files.assumed_of(each, futures[each.id], query.horizon)) for each in histories)
    tours = [Tour(each, [Stop(int(each.steps[-1]), asked)]) for each, asked in zip(histories, questions, strict=True)]
    with files.output_to(output, file) as destination, progress("Forecasting", len(tours)) as bar:
        visits = replay(tours, *files.catalogue_for(settings.model, device), bar.advance)
        first = list(islice(visits, 12))
        answers = files.answers_of(chain(first, visits), with_caveats=True)
        write_csv(forecast_lines(answers, files.time_style(histories)), destination)
    if plot:
        from motecast.service.offline.plot import plot_forecasts

        plot_forecasts(first, plot)
