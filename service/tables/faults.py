"""The rows that are left out, each with its line and the reason."""

import re

import numpy as np

from motecast.models.arrays import Mask
from motecast.service.errors import InvalidError, quoted
from motecast.service.tables.sheet import Sheet, as_texts

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|totale|sum|summe|gesamt\w*|average|mean)\b")
_HOPELESS = 10_000  # with so many bad cells, and most of a column, the fault is not in the rows


class Faults:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._rejections: list[tuple[int, str]] = []
        self.is_out = np.zeros(len(sheet.positions), bool)  # for every series

    def _add(self, position: int, reason: str) -> None:
        self._rejections.append((position, f"line {self._sheet.first_line + position}: {reason}"))

    def reject(self, columns: list[int], is_bad: Mask, expected: str) -> None:
        """Report the bad cells of the rows that are still in."""
        sheet, rows = self._sheet, np.flatnonzero(is_bad & ~self.is_out)
        name = " and ".join(sheet.names[column] or f"column {column + 1}" for column in columns)
        for row in rows.tolist():
            cell = " ".join(sheet.cell(column, row) for column in columns).strip()
            self._add(int(sheet.positions[row]), f"{name} is {quoted(cell) if cell else 'empty'}, not {expected}")
            if len(rows) > max(_HOPELESS, len(is_bad) // 2):
                raise InvalidError(f"{self._rejections[-1][1]}, and most other rows are no better")

    def _is_decoration(self, position: int, cells: list[str], end: int) -> bool:
        """Whether a row without a time is blank, a total, a comment or a footer. All but the first are noted."""
        filled = [cell.strip() for cell in cells if cell.strip()]
        if not filled:
            return True
        is_footer = position > end and len(filled) == 1 and re.search(r"[^\W\d]{3}.* |^[-=*_]+$", filled[0])
        if is_footer or filled[0].startswith("# ") or any(map(_TOTAL.match, filled)):
            self._sheet.skipped.append(f"line {self._sheet.first_line + position} ({quoted(filled[0])})")
            return True
        return False

    def reject_timeless(self, columns: list[int], is_bad: Mask) -> None:
        """Set aside the rows that have no time, and those of another length."""
        sheet, rows = self._sheet, np.flatnonzero(is_bad)
        end = -1 if is_bad.all() else int(sheet.positions[len(is_bad) - 1 - is_bad[::-1].argmin()])
        for position, cells in sheet.ragged.items():
            if not self._is_decoration(position, cells, end):
                self._add(position, f"it has {len(cells)} cells, not {len(sheet.names)}: {quoted(cells)}")
        for start in range(0, len(rows), _HOPELESS):
            some = rows[start : start + _HOPELESS]
            span = slice(some[0], some[-1] + 1)
            picked = (as_texts(column[span].filter(is_bad[span])).to_pylist() for column in sheet.columns)
            for row, *cells in zip(some.tolist(), *picked, strict=True):
                self.is_out[row] = self._is_decoration(int(sheet.positions[row]), cells, end)
            if not self.is_out[some].any() and len(rows) > len(is_bad) // 2:
                break
        self.reject(columns, is_bad, "a time such as 2026-03-01 10:00")
        self.is_out |= is_bad

    def rejections(self) -> list[tuple[int, str]]:
        return sorted(self._rejections)
