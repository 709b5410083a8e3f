"""motecast backup and motecast restore"""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from motecast.service.cli.console import say
from motecast.service.config import ServerConfig
from motecast.service.errors import InvalidError

_INCOMPLETE = 3  # the exit status when damaged series are missing

RedisUrl = Annotated[str | None, typer.Option(metavar="URL", help="As for serve. Default: MOTECAST_REDIS_URL.")]
DataDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="As for serve, which may be running. Default: MOTECAST_DATA_DIR, or ./motecast-data."
    ),
]


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, or - for standard output.")],
    redis_url: RedisUrl = None,
    data_dir: DataDir = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE, once the new one is whole.")] = False,
) -> None:
    """Write every series to one portable file. The service may be running."""
    from motecast.service.backup.commands import back_up

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the partial file is removed
    _fail_if_any(back_up(_place(redis_url, data_dir), file, overwrite).lost)


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What backup wrote, or - for standard input.")],
    redis_url: RedisUrl = None,
    data_dir: DataDir = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also overwrite series that exist, losing what they have had since.")
    ] = False,
    only: Annotated[list[str] | None, typer.Option(metavar="ID", help="Just this series. It can be repeated.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only check the file, which needs no Redis.")] = False,
) -> None:
    """Put back the series of a backup. Those that exist are left alone, unless --replace is given."""
    from motecast.service.backup.commands import restore_from

    _fail_if_any(restore_from(file, None if check else _place(redis_url, data_dir), set(only or ()), replace).lost)


def _place(redis_url: str | None, data_dir: Path | None) -> str | Path:
    """Either option counts for more than either variable."""
    if redis_url is not None and data_dir is not None:
        raise InvalidError("give either --redis-url or --data-dir")
    if redis_url is not None:
        return redis_url
    if data_dir is not None:
        return data_dir
    try:
        config = ServerConfig()
    except ValidationError as error:
        raise InvalidError(f"a MOTECAST_ variable is wrong: {InvalidError.of(error.errors())}") from None
    return config.redis_url or config.data_dir


def _fail_if_any(lost: int) -> None:
    if lost:
        say(f"The backup lacks {lost:,} series that could not be read, named above. An earlier backup may have them.")
        raise typer.Exit(_INCOMPLETE)
