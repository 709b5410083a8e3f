"""Messages and progress, all on standard error, so that standard output holds only results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Bar:
    def __init__(self, show: Callable[[int, str], None]) -> None:
        self._show, self._done = show, 0

    def advance(self, amount: int) -> None:
        self.reach(self._done + amount)

    def reach(self, done: int, detail: str = "") -> None:
        self._done = done
        self._show(done, detail)


@contextmanager
def progress(title: str, total: int) -> Iterator[Bar]:
    """A bar on a terminal. In a log, a line now and then."""
    if sys.stderr.isatty():
        columns = (TextColumn(title, markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
        detail_column = TextColumn("{task.description}", markup=False)
        with Progress(
            *columns, detail_column, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bars:
            task = bars.add_task("", total=total)
            yield Bar(lambda done, detail: bars.update(task, completed=done, description=detail))
        return
    last_line = time.monotonic() - _SECONDS_BETWEEN_LINES + 2

    def log(done: int, detail: str) -> None:
        nonlocal last_line
        if time.monotonic() > last_line + _SECONDS_BETWEEN_LINES:
            say(f"{title}: {done:,} of {total:,} ({done / max(total, 1):.0%}) {detail}".rstrip())
            last_line = time.monotonic()

    yield Bar(log)
