"""A backup or a restore from start to end, with what the user is told on the way."""

import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO

from motecast.service.backup.access import run_on
from motecast.service.backup.output import written_atomically
from motecast.service.backup.records import Lost, Origin, Saved, records_in
from motecast.service.backup.restoring import Outcome, Restorer
from motecast.service.backup.saving import Totals, listed_count, save
from motecast.service.cli.console import progress, say
from motecast.service.config import name_of_store
from motecast.service.errors import InvalidError, MotecastError, UnavailableError
from motecast.service.store.store import Store

_STANDARD_STREAM = Path("-")
_LEFT_ALONE = (Outcome.NEWER, Outcome.OLDER, Outcome.DAMAGED)


def back_up(place: str | Path, path: Path, overwrite: bool) -> Totals:
    if isinstance(place, Path) and not (place / "appendonlydir").is_dir():
        raise InvalidError(f"{place} holds no Motecast data; give the server's --data-dir or --redis-url")
    is_piped = path == _STANDARD_STREAM
    if is_piped and sys.stdout.isatty():
        raise InvalidError("a backup is binary; redirect standard output, or name a file")

    async def work(store: Store) -> Totals:
        with progress("Backing up", await listed_count(store)) as bar:

            def notice(record: Saved | Lost) -> None:
                _warn_of_damage(record)
                bar.advance(1)

            return await save(store, file, notice)

    with nullcontext(sys.stdout.buffer) if is_piped else written_atomically(path, overwrite) as file:
        try:
            totals = run_on(place, work, to_write=False)
        except UnavailableError as error:
            raise MotecastError(f"no backup was made: {error}") from None
    target = "standard output" if is_piped else path
    say(f"Backed up {totals.saved:,} series from {name_of_store(place)} to {target}.")
    return totals


def restore_from(path: Path, place: str | Path | None, only: Collection[str], replace: bool) -> Totals:
    """Without a place, the file is only checked."""
    name = "standard input" if path == _STANDARD_STREAM else str(path)
    with _opened(path) as file:
        totals = _checked(file, name, only)
        if place is None:
            return totals
        restorer = Restorer(replace)
        records = (each for each in _chosen(file, name, only) if isinstance(each, Saved))
        say(f"Restoring into {name_of_store(place)}.")
        try:
            with progress("Restoring", totals.saved) as bar:
                run_on(place, lambda store: restorer.restore(store, records, bar.advance), to_write=True)
        except UnavailableError as error:
            raise MotecastError(f"the restore stopped, and running it again finishes it: {error}") from None
        finally:
            _report(restorer)
    return totals


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """It is read twice, so a pipe is copied to a temporary file."""
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer if path == _STANDARD_STREAM else stack.enter_context(path.open("rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        yield file


def _chosen(file: IO[bytes], name: str, only: Collection[str]) -> Iterator[Origin | Lost | Saved]:
    for record in records_in(file, name):
        if not only or isinstance(record, Origin) or _id_of(record) in only:
            yield record


def _id_of(record: Saved | Lost) -> str:
    return record.series.id if isinstance(record, Saved) else record.id


def _checked(file: IO[bytes], name: str, only: Collection[str]) -> Totals:
    """Unpack every series, so that whatever would stop the restore does so before anything is changed."""
    totals, missing = Totals(), set(only)
    for record in _chosen(file, name, only):
        if isinstance(record, Origin):
            say(f"Checking a backup made at {record.started:%Y-%m-%d %H:%M:%S} UTC by Motecast {record.release}.")
        else:
            totals.count(record)
            missing.discard(_id_of(record))
            _warn_of_damage(record)
    if missing:
        raise InvalidError(f"{name} has no series {min(missing)!r}; --only takes a whole id")
    say(f"It is whole, with {totals.saved:,} series to restore.")
    return totals


def _warn_of_damage(record: Saved | Lost) -> None:
    if isinstance(record, Lost):
        say(f"Not in the backup: {record.cause}.")
    elif record.series.is_damaged:
        say(f"Series {record.series.id!r} was found damaged. Its log is whole, and the service rebuilds it from that.")


def _report(restorer: Restorer) -> None:
    for outcome in Outcome:
        if count := restorer.counts[outcome]:
            examples = restorer.examples[outcome]
            names = ", ".join(map(repr, examples)) + (" and others" if count > len(examples) else "")
            say(f"{count:,} series {outcome.value}" + (f": {names}." if outcome in _LEFT_ALONE else "."))
    if any(restorer.counts[outcome] for outcome in _LEFT_ALONE):
        say("To put those back as they are in the backup, pass --replace; --only ID chooses among them.")
