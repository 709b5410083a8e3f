"""The labels of a file's series, from a column of it or from a file of their own."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from motecast.service.errors import InvalidError, quoted
from motecast.service.tables.table import Table, some_of
from motecast.service.tables.writer import from_text


def _one_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for series_id, label in pairs:
        if label and labels.setdefault(series_id, label) != label:
            both = f"{quoted(labels[series_id])} and {quoted(label)}"
            raise InvalidError(f"series {series_id!r} has two labels, {both}; a whole series has one class")
    return labels


def labels_in_file(path: Path, ids: Sequence[str]) -> dict[str, str]:
    """From lines of id,label. The first is a header unless it names one of `ids`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [(number, row) for number, row in enumerate(csv.reader(file), 1) if any(row)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InvalidError(f"--labels {path} is not CSV in UTF-8 ({error}); save it as that") from None
    for number, row in rows:
        if len(row) != 2:
            raise InvalidError(f"--labels {path}, line {number}: {quoted(','.join(row))} is not of the form id,label")
    pairs = [(from_text(series_id), from_text(label)) for _, (series_id, label) in rows]
    return _one_each(pairs if pairs and pairs[0][0] in ids else pairs[1:])


def labels_in_column(table: Table) -> dict[str, str]:
    """From a table that was read with the column as its first covariate."""
    columns = {series.id: next(iter(series.history.covariates.values())) for series in table.series}
    return _one_each(
        (series_id, cell if isinstance(cell, str) else f"{cell:.15g}")
        for series_id, cells in columns.items()
        for cell in dict.fromkeys(cells.listed())
        if cell is not None
    )


def class_names(labels: Iterable[str]) -> list[str]:
    """In order. Raises unless there is enough of each both to learn from and to test on."""
    counts = Counter(labels)
    if len(counts) < 2:
        found = f"only the label {quoted(min(counts))}" if counts else "no labels"
        raise InvalidError(f"the file's series have {found}; label at least two series of each of two classes")
    if lone := sorted(quoted(label) for label, count in counts.items() if count < 2):
        raise InvalidError(f"only one series has the label {some_of(lone)}; each class needs two, to learn and to test")
    return sorted(counts)
