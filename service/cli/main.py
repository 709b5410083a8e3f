"""The `motecast` command."""

import sys

import typer

from motecast.models.errors import ModelError
from motecast.service.cli.anomalies import anomalies
from motecast.service.cli.backtest import backtest
from motecast.service.cli.backup import backup, restore
from motecast.service.cli.classify import classify
from motecast.service.cli.console import say
from motecast.service.cli.drift import drift
from motecast.service.cli.embed import embed
from motecast.service.cli.forecast import forecast
from motecast.service.cli.importing import import_series
from motecast.service.cli.options import with_model_options
from motecast.service.cli.pretrain import pretrain
from motecast.service.cli.train import train
from motecast.service.config import ServerConfig
from motecast.service.errors import MotecastError

app = typer.Typer(
    help="Online forecasts with intervals, with nothing to train or set up.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


@with_model_options
def serve(config: ServerConfig) -> None:
    """Run the service. Each option is also a variable, such as MOTECAST_PORT."""
    from motecast.service import server

    server.serve(config)


for command in (serve, forecast, backtest, drift, train, pretrain, embed, classify, anomalies, backup, restore):
    app.command()(command)
app.command("import")(import_series)


def main() -> None:
    try:
        app()
    except (MotecastError, ModelError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(1)
