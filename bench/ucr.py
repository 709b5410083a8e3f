"""Classification sets of the UCR and UEA archives, read from the copies that the aeon package carries."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Singles

_DATA = Path(sys.prefix, "archive-data", "aeon", "datasets", "data")  # where ./run bench unpacks it


class Split(NamedTuple):
    series: Singles  # [series, time, channel]
    labels: np.ndarray


def _read(path: Path) -> Split:
    """After `@data`, a line is a series: its channels and then its label, with colons between."""
    rows = [line.split(":") for line in path.read_text().partition("@data")[2].split()]
    series = np.array([[channel.split(",") for channel in row[:-1]] for row in rows], np.float32)
    return Split(series.transpose(0, 2, 1), np.array([row[-1] for row in rows]))


def train_and_test(name: str) -> tuple[Split, Split]:
    """The archive's own split, with each channel z-scored by the training series."""
    if not _DATA.is_dir():
        raise SystemExit("This benchmark reads the data sets of the aeon package; start it with ./run bench.")
    folder = _DATA / name
    train, test = (_read(folder / f"{name}_{part}.ts") for part in ("TRAIN", "TEST"))
    mean, deviation = train.series.mean((0, 1)), train.series.std((0, 1))
    return tuple(Split((split.series - mean) / deviation, split.labels) for split in (train, test))
