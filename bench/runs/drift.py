"""Drift events and anomaly scores: synthetic streams beside River, the change-point set, and NAB.

Arguments choose among `streams`, `changepoints` and `nab`.
"""

import io
import json
import tarfile
from collections.abc import Callable

import numpy as np
import pandas as pd

from bench.models import default_model
from bench.report import print_table, shared_folder
from bench.streams import CHANGE_AT, CHANGES, STABLE, changed_stream, events_in, outcome_of
from motecast.models.drift.anomalies import THRESHOLD
from motecast.models.drift.monitored import Monitored
from motecast.models.forecaster import Observations, Shape
from motecast.service.timeline.step import Step

STABLE_STREAMS, STABLE_LENGTH, CHANGED_STREAMS = 10, 5000, 100


def _alarms(make: Callable[[], object], values: np.ndarray) -> list[int]:
    detector, found = make(), []
    for step, value in enumerate(values.tolist()):
        detector.update(value)
        found += [step] * detector.drift_detected
    return found


def _peers(noise: list[np.ndarray], allowed: int) -> dict[str, Callable[[], object]]:
    """Each at its keenest setting that raises no more alarms on noise than ours does, or than one if we raise none."""
    from river.drift import ADWIN, PageHinkley

    settings = {
        "ADWIN": [lambda delta=delta: ADWIN(delta, clock=4) for delta in (0.5, 0.2, 0.05, 0.01, 0.002, 1e-4, 1e-6)],
        "Page-Hinkley": [lambda h=h: PageHinkley(delta=0.5, threshold=h) for h in (6, 8, 10, 12, 15, 20)],
    }
    return {
        name: next(make for make in makers if sum(len(_alarms(make, each)) for each in noise) <= max(allowed, 1))
        for name, makers in settings.items()
    }


def streams(model: Monitored) -> None:
    stable = {
        name: [make(np.random.default_rng([1, seed]), STABLE_LENGTH) for seed in range(STABLE_STREAMS)]
        for name, make in STABLE.items()
    }
    ours = {name: sum(len(events_in(model, each)) for each in drawn) for name, drawn in stable.items()}
    peers, per_5000 = _peers(stable["noise"], ours["noise"]), 5000 / STABLE_LENGTH
    rows = (
        [
            name,
            *(
                f"{per_5000 * count:.1f}"
                for count in (
                    ours[name] / len(drawn),
                    *(np.mean([len(_alarms(make, each)) for each in drawn[:4]]) for make in peers.values()),
                )
            ),
        ]
        for name, drawn in stable.items()
    )
    print_table(["Stable stream: events in 5,000 points", "Motecast", *peers], rows)

    def row(name: str) -> list[str]:
        drawn = [changed_stream(name, np.random.default_rng([2, seed])) for seed in range(CHANGED_STREAMS)]
        reported, onset, kind = np.mean([outcome_of(name, events_in(model, each)) for each in drawn], axis=0)
        theirs = [
            np.mean([max(_alarms(make, each), default=0) >= CHANGE_AT for each in drawn]) for make in peers.values()
        ]
        return [name, str(CHANGES[name][1]), *(f"{share:.0%}" for share in (reported, onset, kind / reported, *theirs))]

    print_table(["Change", "Within", "Reported", "And onset right", "Kind right", *peers], map(row, CHANGES))


def f1_score(predicted: list[int], annotations: list[list[int]]) -> float:
    """As in the Turing Change Point benchmark, with a margin of 5."""
    predictions, annotated = {0, *predicted}, [{0, *each} for each in annotations]

    def matches(truth: set[int]) -> int:
        unused = set(predictions)
        for point in sorted(truth):
            unused -= set(sorted((p for p in unused if abs(p - point) <= 5), key=lambda p: abs(p - point))[:1])
        return len(predictions) - len(unused)

    precision = matches(set().union(*annotated)) / len(predictions)
    recall = np.mean([matches(truth) / len(truth) for truth in annotated])
    return float(2 * precision * recall / (precision + recall))


def changepoints(model: Monitored) -> None:
    data = json.loads((shared_folder() / "data/changepoints.json").read_text()).values()
    nothing, rows = float(np.mean([f1_score([], each["annotations"]) for each in data])), []
    for freq in ("Y", "M", "D", "h"):
        onsets = (
            [onset for _, onset, _ in events_in(model, np.array(each["values"], float), Step.parse(freq).cycles)]
            for each in data
        )
        score = float(np.mean([f1_score(found, each["annotations"]) for found, each in zip(onsets, data, strict=True)]))
        rows.append([freq, score, nothing, score - nothing])
    print_table(["Posted at a step of", "F1", "Reporting nothing", "Gain"], rows)


def _sigmoid(position: np.ndarray) -> np.ndarray:
    return np.where(position > 3, -1.0, 2 / (1 + np.exp(5 * np.minimum(position, 3))) - 1)


def nab_raw_score(is_alarm: np.ndarray, windows: list[tuple[int, int]]) -> float:
    """One file under the standard profile. A window is its first and last row."""
    rows = np.flatnonzero(is_alarm)
    rows = rows[rows >= min(int(0.15 * len(is_alarm)), 750)]
    worth, is_inside, total = np.full(len(rows), -0.11), np.zeros(len(rows), bool), 0.0
    for first, last in windows:
        worth = np.where(rows > last, 0.11 * _sigmoid((rows - last) / (last - first)), worth)
        inside = (rows >= first) & (rows <= last)
        total += (
            _sigmoid(-(last - rows[inside][0] + 1) / (last - first + 1)) / _sigmoid(np.array(-1.0))
            if inside.any()
            else -1
        )
        is_inside |= inside
    return float(total + worth[~is_inside].sum())


def nab(model: Monitored) -> None:
    files = []
    with tarfile.open(shared_folder() / "data/nab.tar.xz") as archive:
        contents = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    for name, windows in json.loads(contents["nab/labels/combined_windows.json"]).items():
        table = pd.read_csv(io.BytesIO(contents[f"nab/data/{name}"]), parse_dates=["timestamp"])
        steps, step = np.arange(len(table)), Step.of_length(table["timestamp"].diff().median() // pd.Timedelta(1, "us"))
        observed = Observations(steps, steps, table[["value"]].to_numpy(float, copy=True), np.zeros((len(steps), 0)))
        scores = model.update([model.start(Shape(step.cycles))], [observed])[0].surprises[:, 0]
        times = table["timestamp"].searchsorted
        files.append((scores, [(times(pd.Timestamp(a)), times(pd.Timestamp(b), "right") - 1) for a, b in windows]))
    count = sum(len(windows) for _, windows in files)

    def score(threshold: float) -> float:
        return (
            100 * (sum(nab_raw_score(scores >= threshold, windows) for scores, windows in files) + count) / (2 * count)
        )

    best = max(np.arange(0.3, 0.9, 0.01), key=score)
    rows = [[f"the default, {THRESHOLD}", f"{score(THRESHOLD):.1f}"], [f"the best, {best:.2f}", f"{score(best):.1f}"]]
    print_table(["One threshold for the corpus", "NAB, standard profile"], rows)


def main(*parts: str) -> None:
    for part in parts or ("streams", "changepoints", "nab"):
        {"streams": streams, "changepoints": changepoints, "nab": nab}[part](Monitored(default_model()))
