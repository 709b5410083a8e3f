"""Endless synthetic feeds, as ready-made requests."""

from collections import Counter

import numpy as np

from bench.load import request

START = 1_500_000_000 // 86_400 * 86_400


class Feeds:
    """A daily cycle and noise for any number of series. Each call goes on where the last one stopped."""

    def __init__(self, step_seconds: int = 3600, targets: int = 1, covariates: int = 0) -> None:
        self.step_seconds, self.targets, self.covariates = step_seconds, targets, covariates
        self.rng, self.sent = np.random.default_rng(0), Counter()

    def values(self, times: np.ndarray) -> np.ndarray:
        return (100 + 20 * np.sin(2 * np.pi * times / 86_400) + 3 * self.rng.standard_normal(len(times))).round(3)

    def rows(self, series_id: str, count: int) -> list[dict]:
        times = START + self.step_seconds * (self.sent[series_id] + np.arange(count))
        self.sent[series_id] += count
        rows = [{"t": t, "y": y} for t, y in zip(times.tolist(), self.values(times).tolist(), strict=True)]
        for row in rows if self.targets > 1 else ():
            row["y"] = {f"y{i:02}": row["y"] + noise for i, noise in enumerate(self.rng.standard_normal(self.targets))}
        for row in rows if self.covariates else ():
            row["x"] = {f"x{i:02}": value for i, value in enumerate(self.rng.standard_normal(self.covariates))}
        return rows

    def post(self, series_id: str, count: int = 1) -> bytes:
        return request(f"/v1/series/{series_id}/observations", {"observations": self.rows(series_id, count)})

    def post_batch(self, ids: list[str]) -> bytes:
        rows = [self.rows(series_id, 1)[0] for series_id in ids]
        return request("/v1/observations", {"id": ids, **{field: [row[field] for row in rows] for field in rows[0]}})
