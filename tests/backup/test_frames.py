"""The file's framing, and its atomic writing."""

import hashlib
import io
import struct
import zlib

import pytest

from motecast.service.backup.frames import FrameReader, FrameWriter
from motecast.service.backup.output import written_atomically
from motecast.service.errors import MotecastError

FRAMES = [[b"origin"], [b"one", b"", b"\r\n\0\xff"], [b"two", b"", b"\r\n\0\xff"]]


def as_documented(frames, file_format=1):
    def number(value):
        return (word := struct.pack("<Q", value)) + struct.pack("<I", zlib.crc32(word))

    content = b"MOTECAST BACKUP\n" + number(file_format)
    for parts in [*frames, []]:
        content += number(len(parts)) + b"".join(number(len(part)) + part for part in parts)
        content += hashlib.sha256(content).digest()
    return content


WHOLE = as_documented(FRAMES)


def refusal_of(content):
    with pytest.raises(MotecastError) as caught:
        list(FrameReader(io.BytesIO(content), "the file"))
    return str(caught.value)


def test_the_format_is_the_documented_one():
    writer = FrameWriter(file := io.BytesIO())
    for parts in FRAMES:
        writer.write(parts)
    writer.finish()
    assert file.getvalue() == WHOLE
    assert list(FrameReader(io.BytesIO(WHOLE), "the file")) == FRAMES


def test_a_cut_anywhere_is_called_a_cut():
    assert "is empty" in refusal_of(b"")
    for length in range(1, len(WHOLE)):
        assert f"is cut short: it ends at byte {length}," in refusal_of(WHOLE[:length])


def test_any_flipped_bit_is_called_damage():
    for bit in range(8 * len(WHOLE)):
        content = bytearray(WHOLE)
        content[bit // 8] ^= 1 << bit % 8
        assert ("is damaged" if bit >= 8 * 16 else "does not start as a Motecast backup") in refusal_of(content)


def test_a_missing_frame_an_addition_and_a_later_format_are_refused():
    first, second = (len(as_documented(FRAMES[:count])) - 44 for count in (1, 2))
    assert "is damaged" in refusal_of(WHOLE[:first] + WHOLE[second:])
    assert "other data after its end" in refusal_of(WHOLE + WHOLE)
    assert "format 2, and this release reads format 1" in refusal_of(as_documented(FRAMES, 2))


def test_a_file_is_private_and_replaced_only_on_request_and_when_whole(tmp_path):
    path = tmp_path / "backup"
    with written_atomically(path, overwrite=False) as file:
        file.write(b"first")
        assert not path.exists()
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(MotecastError, match="--overwrite"), written_atomically(path, overwrite=False):
        pass
    with pytest.raises(KeyboardInterrupt), written_atomically(path, overwrite=True) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"first"]
    with written_atomically(path, overwrite=True) as file:
        file.write(b"second")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"second"]
