"""The server's answers as DataFrames."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd


def instants(times: list[str]) -> pd.DatetimeIndex:
    """In UTC, since the series of one frame may be in several zones."""
    return pd.DatetimeIndex(pd.to_datetime(pd.Index(times), format="ISO8601", utc=True))


def _parts(series_id: str, answer: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """A named target is a series of its own, `id/target`, and their total goes by the id."""
    yield from ((f"{series_id}/{name}", part) for name, part in answer.get("targets", {}).items())
    yield series_id, answer.get("total", answer)


def forecast_frame(answers: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    columns: dict[str, list[Any]] = {"unique_id": [], "cutoff": [], "ds": [], "mean": []}
    for series_id, answer in answers.items():
        for name, part in _parts(series_id, answer):
            steps = len(answer["t"])
            given = {"unique_id": [name] * steps, "cutoff": [answer["cutoff"]] * steps, "ds": answer["t"]}
            for column, values in (given | {"mean": part["mean"]} | part["quantiles"]).items():
                columns.setdefault(column, []).extend(values)
    frame = pd.DataFrame(columns | {name: instants(columns[name]) for name in ("cutoff", "ds")})
    frame.attrs["notes"] = {series_id: answer["notes"] for series_id, answer in answers.items() if answer["notes"]}
    return frame


def paths_frame(answer: Mapping[str, Any]) -> pd.DataFrame:
    index = instants(answer["t"]).rename("ds")
    if "targets" not in answer:
        return pd.DataFrame(np.transpose(answer["paths"]), index)
    frame: pd.DataFrame = pd.concat(
        {name: pd.DataFrame(np.transpose(part["paths"]), index) for name, part in answer["targets"].items()}, axis=1
    )
    return frame


def history_frame(series_id: str, answer: Mapping[str, Any]) -> pd.DataFrame:
    targets = answer["y"] if isinstance(answer["y"], dict) else {"y": answer["y"]}
    values = {name: np.array(cells, np.float64) for name, cells in targets.items()}
    events = {"event_id": answer["event_id"]} if "event_id" in answer else {}
    return pd.DataFrame({"unique_id": series_id, "ds": instants(answer["t"]), **values, **answer["x"], **events})
