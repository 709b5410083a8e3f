"""Helpers that the tests share."""

import json
import subprocess
import time
from urllib.parse import quote

import numpy as np

from bench.servers import MOTECAST

START = 1_735_689_600  # 2025-01-01T00:00:00Z
MINUTE, HOUR, DAY = 60, 3600, 86_400
WRITE_KEY, READ_KEY = "the-key-that-may-write", "the-key-that-only-reads"
KEYS = {"MOTECAST_API_KEY": WRITE_KEY, "MOTECAST_READ_KEY": READ_KEY}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Remote:
    """One series on a server. Each method returns the JSON answer, having checked its status."""

    def __init__(self, client, series_id):
        self.client, self.id = client, series_id
        self.url = f"/v1/series/{quote(series_id, safe='')}"

    def call(self, method, path="", status=200, body=None, **query):
        content = None if body is None else json.dumps(body, default=lambda value: value.tolist())
        response = self.client.request(method, self.url + path, params=query, content=content)
        assert response.status_code == status, response.text
        return response.json()

    def post_rows(self, rows, status=200):
        return self.call("POST", "/observations", status, {"observations": rows})

    def post_at(self, times, values, status=200, **covariates):
        rows = [{"t": t, "y": y} for t, y in zip(times, values, strict=True)]
        for i, row in enumerate(rows if covariates else ()):
            row["x"] = {name: column[i] for name, column in covariates.items()}
        return self.post_rows(rows, status)

    def post(self, values, first=0, step=HOUR, status=200, **covariates):
        """Post values at consecutive steps, from step number `first`."""
        return self.post_at(START + step * (first + np.arange(len(values))), values, status, **covariates)

    def configure(self, status=200, **settings):
        return self.call("PUT", "", status, settings)

    def summary(self, status=200):
        return self.call("GET", "", status)

    def history(self):
        return self.call("GET", "/observations")

    def drift(self, status=200):
        return self.call("GET", "/drift", status)

    def forecast(self, horizon=24, status=200, **query):
        return self.call("GET", "/forecast", status, horizon=horizon, **query)

    def what_if(self, horizon, status=200, **future):
        return self.call("POST", "/forecast", status, {"horizon": horizon, "future": future})

    def bands(self, horizon=24, levels=(0.1, 0.5, 0.9), **query):
        """Quantiles [level, step]."""
        return quantiles_of(self.forecast(horizon, quantiles=",".join(map(str, levels)), **query))


def quantiles_of(answer):
    return np.array(list(answer["quantiles"].values()))


def assert_same_forecast(one, other):
    """Equal to 1% of the 80% interval's width."""
    assert one["t"] == other["t"]
    width = np.subtract(one["quantiles"]["0.9"], one["quantiles"]["0.1"])
    assert (np.abs(quantiles_of(one) - quantiles_of(other)) <= 0.01 * width).all()
    assert (np.abs(np.subtract(one["mean"], other["mean"])) <= 0.01 * width + 1e-12).all()


def on_nine_seeds_of_ten(holds):
    failed = [seed for seed in range(10) if not holds(np.random.default_rng(seed))]
    assert len(failed) <= 1, f"it failed on seeds {failed}"


def daily_cycle(length, rng, noise=3.0):
    return 100 + 20 * np.sin(2 * np.pi * np.arange(length) / 24) + noise * rng.standard_normal(length)


def motecast(*arguments, status=0, **options):
    done = subprocess.run([MOTECAST, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def eventually(holds, seconds=20):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)
