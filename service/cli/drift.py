"""motecast drift"""

from typing import Annotated

import typer

from motecast.service.cli.console import progress
from motecast.service.cli.options import Device, DeviceName, File, with_model_options
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions


@with_model_options
def drift(
    file: File,
    settings: Settings,
    layout: TableOptions,
    csv: Annotated[bool, typer.Option("--csv", help="Write every event as CSV instead.")] = False,
    device: Device = DeviceName.auto,
) -> None:
    """Say which series in a file changed, how and when, worst first. A series has its status at the file's end."""
    import sys

    from motecast.service.cli import files
    from motecast.service.cli.reading import read_file
    from motecast.service.offline.survey import event_lines, report_lines, survey
    from motecast.service.tables.writer import write_csv

    histories = files.histories_of(read_file(file, layout), settings)
    with progress("Watching", sum(len(history.rows) for history in histories)) as bar:
        findings = survey(histories, *files.catalogue_for(settings.model, device), bar.advance)
    if csv:
        write_csv(event_lines(findings), sys.stdout)
    else:
        print(*report_lines(findings), sep="\n")
