"""motecast import"""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from motecast.service.cli.options import Url, with_model_options
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions

_PANEL = "From Prometheus, in place of a file"


@with_model_options
def import_series(
    settings: Settings,
    layout: TableOptions,
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, metavar="FILE", help="A wide or long table.")
    ] = None,
    url: Url = "http://127.0.0.1:8000",
    api_key: Annotated[
        str | None, typer.Option(help="Default: MOTECAST_API_KEY, which unlike an option does not show in ps.")
    ] = None,
    series_id: Annotated[
        str | None,
        typer.Option("--id", help="The id for a file's only series, or the metric name for a query's results."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what was understood, and send nothing.")] = False,
    prometheus: Annotated[str | None, typer.Option(metavar="URL", help="Its address.", rich_help_panel=_PANEL)] = None,
    query: Annotated[
        str | None,
        typer.Option(metavar="PROMQL", help="Evaluated at each --freq, by default 5min.", rich_help_panel=_PANEL),
    ] = None,
    start: Annotated[str, typer.Option(help="A time, or a duration before now.", rich_help_panel=_PANEL)] = "14d",
    end: Annotated[str | None, typer.Option(help="Likewise. Default: now.", rich_help_panel=_PANEL)] = None,
) -> None:
    """Send a file, or the result of a Prometheus query, to a server. It is safe to run again."""
    from motecast.client import Client, ClientError
    from motecast.service.importing.sources import Importer

    if (file is None) == (prometheus is None) or (prometheus is None) != (query is None):
        raise InvalidError("give either a FILE, or --prometheus URL with --query PROMQL")
    try:
        with Client(url, api_key=api_key, retries=4) as client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "every row was rejected")  # the report says so, with lines
            importer = Importer(client, url, settings, series_id, dry_run)
            if file:
                importer.from_file(file, layout)
            elif prometheus and query:
                importer.from_query(prometheus, query, start, end)
    except ClientError as error:
        raise MotecastError(str(error)) from None
