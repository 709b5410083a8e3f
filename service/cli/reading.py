"""Reading a command's file, with progress and warnings. Loads neither torch nor numba."""

from pathlib import Path

from motecast.service.cli.console import progress, say
from motecast.service.tables.options import TableOptions
from motecast.service.tables.reader import read_table
from motecast.service.tables.table import Table


def read_file(path: Path, options: TableOptions) -> Table:
    with progress(f"Reading {path.name}", 100) as bar:
        table = read_table(path, options, lambda share: bar.reach(round(100 * share)))
    for warning in table.warnings():
        say(warning)
    return table
