"""What the frames of a backup hold. A series is in its stored format, which every later release opens."""

from collections.abc import Iterator
from datetime import datetime
from typing import IO, Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter

from motecast.service.backup.frames import FrameReader
from motecast.service.series.record import Log, Series
from motecast.service.series.rows import NO_ROWS
from motecast.service.series.updating import Commit
from motecast.service.store.packing import Write, prepare, unpack_log, unpack_series


class Origin(BaseModel):
    kind: Literal["origin"] = "origin"
    release: str
    started: datetime


class Lost(BaseModel):
    """A series that was too damaged to be read."""

    kind: Literal["lost"] = "lost"
    id: str
    cause: str


class _Label(BaseModel):
    kind: Literal["series"] = "series"
    id: str
    is_from_remote_write: bool


_DESCRIPTION = TypeAdapter[Origin | Lost | _Label](Annotated[Origin | Lost | _Label, Field(discriminator="kind")])


class Saved(NamedTuple):
    series: Series
    log: Log
    is_from_remote_write: bool

    def as_write(self, over_token: bytes = b"") -> Write:
        return prepare(Commit(Series(self.series.id, token=over_token), self.series, NO_ROWS, self.log))


Record = Origin | Lost | Saved


def frame_of(record: Record) -> list[bytes]:
    if not isinstance(record, Saved):
        return [_DESCRIPTION.dump_json(record)]
    label = _Label(id=record.series.id, is_from_remote_write=record.is_from_remote_write)
    _, _, state, _, _, definition, archive, snapshot = record.as_write()[1]
    return [_DESCRIPTION.dump_json(label), state, definition, archive, snapshot]


def records_in(file: IO[bytes], name: str) -> Iterator[Record]:
    file.seek(0)
    for description, *parts in FrameReader(file, name):
        record = _DESCRIPTION.validate_json(description)
        if isinstance(record, _Label):
            state, definition, archive, snapshot = parts
            series = unpack_series(record.id, b"", state, definition)
            yield Saved(*unpack_log(series, archive, snapshot, b""), record.is_from_remote_write)
        else:
            yield record
