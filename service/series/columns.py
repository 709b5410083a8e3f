"""A series' columns: how deliveries add to them, and how they become a model's inputs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from motecast.models.arrays import Floats, Mask
from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_COVARIATES, MAX_TARGETS
from motecast.service.series.delivery import ABSENT, SOLE_TARGET, Cells, Delivery, Receipt, is_absent

# A category's effects are measured from one of its levels: one of these, or else the first by name.
_NEUTRAL_LEVELS = {"", "none", "no", "false", "off", "normal", "regular", "0"}


@dataclass(frozen=True)
class Column:
    name: str
    role: Literal["target", "number", "category"]
    levels: tuple[str, ...] = ()  # in order of arrival; the log holds their indices

    @property
    def baseline(self) -> str:
        return min(self.levels, key=lambda level: (level.lower() not in _NEUTRAL_LEVELS, level))

    def inputs(self) -> list[tuple[str, int | None]]:
        """The model inputs that a covariate makes: each one's name, and for a category its level's index."""
        if self.role == "category":
            return [(f"{self.name}={level}", i) for i, level in enumerate(self.levels) if level != self.baseline]
        return [(self.name, None)] if self.role == "number" else []


Columns = tuple[Column, ...]


def _targets_misfit(columns: Columns, delivery: Delivery, receipt: Receipt) -> Mask:
    """A series has a plain number or named targets, never both."""
    names = [column.name for column in columns if column.role == "target"]
    is_plain = np.zeros(len(delivery.stamps), bool)
    if SOLE_TARGET in delivery.targets:
        is_plain = ~is_absent(delivery.targets[SOLE_TARGET])
    if names == [SOLE_TARGET] or (not names and is_plain.mean() >= 0.5):
        misfit, reason = ~is_plain, "this series has a single target, so y must be a number or null"
    else:
        example = ", ".join(f'"{name}": ...' for name in names[:2]) or '"name": ...'
        misfit, reason = is_plain, f"this series has named targets, so y must be an object like {{{example}}}"
    receipt.reject(delivery.positions[misfit], reason)
    return misfit


def without_misfits(columns: Columns, delivery: Delivery, receipt: Receipt) -> Delivery:
    """Reject the rows whose form contradicts what the series already holds."""
    misfit = _targets_misfit(columns, delivery, receipt)
    for column in columns:
        cells = delivery.covariates.get(column.name) if column.role != "target" else None
        if cells and (cells.levels is None) == (column.role == "category"):
            wrong = ~np.isnan(cells.values) & ~misfit
            kind = "text" if column.role == "category" else "numbers or booleans"
            receipt.reject(delivery.positions[wrong], f"the covariate {column.name!r} holds {kind} in this series")
            misfit = misfit | wrong
    return delivery.take(~misfit) if misfit.any() else delivery


def _levels_used(cells: Cells) -> list[str]:
    used = np.unique(cells.values[~np.isnan(cells.values)]).astype(np.int64)
    return [cells.levels[i] for i in used.tolist()] if cells.levels else []


def extended(columns: Columns, delivery: Delivery) -> Columns:
    """The columns with any new targets, covariates and levels of the delivery."""
    found = {(column.name, column.role == "target"): column for column in columns}
    for name, values in delivery.targets.items():
        if (name, True) not in found and not is_absent(values).all():
            found[name, True] = Column(name, "target")
    for name, cells in delivery.covariates.items():
        if (name, False) not in found and not np.isnan(cells.values).all():
            found[name, False] = Column(name, "number" if cells.levels is None else "category")
        if (column := found.get((name, False))) and column.role == "category":
            found[name, False] = replace(column, levels=tuple(dict.fromkeys([*column.levels, *_levels_used(cells)])))
    widened = tuple(found.values())
    if widened == columns:
        return columns
    _check_limits(widened)
    return widened


def _check_limits(columns: Columns) -> None:
    if (targets := sum(column.role == "target" for column in columns)) > MAX_TARGETS:
        raise InvalidError(f"a series holds up to {MAX_TARGETS} targets, not {targets}; split it into several")
    widths = {column.name: max(len(column.levels) - 1, 1) for column in columns if column.role != "target"}
    if sum(widths.values()) > MAX_COVARIATES:
        widest = max(widths, key=lambda name: widths[name])
        cause = f"; {quoted(widest)} alone has {widths[widest] + 1} levels" if widths[widest] > 1 else ""
        raise InvalidError(
            f"a series holds up to {MAX_COVARIATES} covariates, counting each level of a category but one, "
            f"not {sum(widths.values())}{cause}; leave some out"
        )


def coded(column: Column, cells: Cells) -> Floats:
    """A covariate's cells as the log holds them. A level that the column lacks becomes NaN."""
    if not cells.levels:
        return cells.values
    index = {level: i for i, level in enumerate(column.levels)}
    codes, values = np.array([index.get(level, np.nan) for level in cells.levels]), cells.values.copy()
    is_given = ~np.isnan(values)
    values[is_given] = codes[values[is_given].astype(np.int64)]
    return values


def values_of(columns: Columns, delivery: Delivery) -> Floats:
    """The delivery as [row, column], with ABSENT where it says nothing."""
    values = np.full((len(delivery.stamps), len(columns)), ABSENT)
    for i, column in enumerate(columns):
        if column.role == "target" and column.name in delivery.targets:
            values[:, i] = delivery.targets[column.name]
        elif column.role != "target" and column.name in delivery.covariates:
            values[:, i] = coded(column, delivery.covariates[column.name])
    return values
