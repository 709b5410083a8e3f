"""A picture of some forecasts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from motecast.service.errors import MotecastError
from motecast.service.offline.replay import Visit
from motecast.service.series.outlook import Answer
from motecast.service.timeline.zones import to_wall

MOST_PANELS = 12
_COLOUR = "#2563eb"


def _draw(axes: Any, visit: Visit, target: int, forecast: Answer, title: str) -> None:
    grid, observed, horizon = (
        visit.history.definition.grid,
        visit.history.observations(),
        len(forecast["mean"]),
    )
    assert grid
    past = np.arange(max(observed.steps[0], visit.cutoff - max(4 * horizon, 60)), visit.cutoff + 1)
    values, shown = np.full(len(past), np.nan), observed.steps >= past[0]
    values[observed.steps[shown] - past[0]] = observed.values[shown, target]
    before, ahead = (
        to_wall(grid.stamps_of(steps), grid.zone).view("M8[us]") for steps in (past, past[-1] + 1 + np.arange(horizon))
    )
    axes.plot(before, values, color="#1f2937", linewidth=1, marker=".", markersize=2, label="observed")
    levels = sorted(forecast["quantiles"], key=float)
    for i in range(len(levels) // 2):
        low, high = levels[i], levels[-1 - i]
        band = forecast["quantiles"][low], forecast["quantiles"][high]
        axes.fill_between(
            ahead,
            *band,
            color=_COLOUR,
            alpha=0.16,
            linewidth=0,
            label=None if i else f"quantiles {low} to {high}",
        )
    axes.plot(ahead, forecast["mean"], color=_COLOUR, linewidth=1.5, marker=".", markersize=3, label="mean forecast")
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.spines[["top", "right"]].set_visible(False)


def plot_forecasts(visits: Sequence[Visit], path: Path) -> None:
    """Draw the first few series, a panel each."""
    panels = [
        (visit, target, forecast, f"{visit.history.id} {name}".strip())
        for visit in visits
        if not isinstance(visit.answer, MotecastError)
        for target, (name, forecast) in enumerate(visit.answer.get("targets", {"": visit.answer}).items())
    ][:MOST_PANELS]
    figure = Figure(figsize=(10, 0.6 + 2.4 * len(panels)), layout="constrained")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        _draw(axes, *panel)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120, format="png")
