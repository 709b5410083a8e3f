"""motecast backtest"""

from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.console import progress
from motecast.service.cli.options import Device, DeviceName, File, Horizon, with_model_options
from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions

_MOST_SERIES_SHOWN = 20


@with_model_options
def backtest(
    file: File,
    horizon: Horizon,
    settings: Settings,
    layout: TableOptions,
    windows: Annotated[int, typer.Option(min=1, help="How many; the last ends on the last row.")] = 10,
    stride: Annotated[int | None, typer.Option(min=1, help="Steps between windows. Default: the horizon.")] = None,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="CSV", help="Write every forecast here.")
    ] = None,
    device: Device = DeviceName.auto,
) -> None:
    """Forecast past windows of a file from the rows before each, and score them beside seasonal naive."""
    from motecast.models.baselines import SeasonalNaive
    from motecast.service.cli import files
    from motecast.service.cli.reading import read_file
    from motecast.service.offline.backtest import Windows, relative_loss, scores_of
    from motecast.service.offline.replay import replay
    from motecast.service.tables.writer import forecast_lines, write_csv

    plan = Windows(files.horizon_of(horizon), windows, stride)
    histories = files.histories_of(read_file(file, layout), settings)
    tours = files.each_usable(histories, plan.tour_of)
    catalogue, model = files.catalogue_for(settings.model, device)
    catalogue.add("seasonal naive", SeasonalNaive())
    forecasts = sum(len(tour.stops) for tour in tours)
    with files.output_to(output, file) as destination, progress("Backtesting", 2 * forecasts) as bar:
        visits = list(replay(tours, catalogue, model, bar.advance))
        answers = list(files.answers_of(visits, with_caveats=False))
        if output:
            write_csv(forecast_lines(answers, files.time_style(histories)), destination)
        ours, naive = scores_of(visits), scores_of(replay(tours, catalogue, "seasonal naive", bar.advance))
    if not ours:
        raise InvalidError("the windows hold no values to score against")

    shown = list(ours)[:_MOST_SERIES_SHOWN]
    width = max(len("series"), *map(len, shown))
    print(f"{'series':<{width}}  {'quantile loss':>13}  {'seasonal naive':>14}  {'80% coverage':>12}")
    for name in shown:
        print(f"{name:<{width}}  {ours[name].loss:>13.5g}  {naive[name].loss:>14.5g}  {ours[name].coverage:>12.0%}")
    if len(ours) > len(shown):
        print(f"and {len(ours) - len(shown)} more")
    coverage, ratio = sum(score.coverage for score in ours.values()) / len(ours), relative_loss(ours, naive)
    verdict = f"the loss is {ratio:.2f} of seasonal naive's (lower is better), and " if ratio == ratio else ""
    print(f"\nOver {len(answers)} forecasts of {len(tours)} series, {verdict}the 80% interval covers {coverage:.0%}.")
