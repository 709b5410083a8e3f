"""What one series of each kind takes in Redis just before its log is trimmed, and what an update writes."""

import numpy as np

from bench.feeds import START
from bench.fleets import bytes_of
from bench.redises import redis_server
from bench.report import print_table
from bench.servers import motecast_server
from motecast.service.series.retention import BLOCK, KEPT_STEPS
from motecast.service.store.store import keys_of

# The step in seconds, covariates, and logs' worth of history: enough to have passed the longest cycle.
KINDS = {
    "1 minute": (60, 0, 8),
    "5 minutes": (300, 0, 3),
    "hourly": (3600, 0, 2),
    "daily": (86_400, 0, 2),
    "hourly, 2 covariates": (3600, 2, 2),
    "hourly, 8 covariates": (3600, 8, 2),
}


def _rows(step: int, covariates: int, count: int) -> list[dict]:
    """Full-precision noise, which compresses worst."""
    names, values = [f"x{n}" for n in range(covariates)], np.random.default_rng(0).normal(size=(count, 1 + covariates))
    return [
        {"t": START + step * (i - count), "y": y} | ({"x": dict(zip(names, x, strict=True))} if x else {})
        for i, (y, *x) in enumerate(values.tolist())
    ]


def main() -> None:
    with (
        redis_server(auto_aof_rewrite_percentage=0) as redis,
        motecast_server("--redis-url", redis.url, "--embeddings=off") as server,
    ):

        def measured(series_id: str, step: int, covariates: int, logs: int) -> list[str]:
            def post(rows: list[dict]) -> None:
                server.client.post(
                    f"/v1/series/{series_id}/observations", json={"observations": rows}
                ).raise_for_status()

            rows = _rows(step, covariates, logs * KEPT_STEPS + BLOCK)
            post(rows[:-BLOCK])
            before = redis.client.info("persistence")["aof_current_size"]
            for row in rows[-BLOCK:-1]:
                post([row])
            state, fullest = redis.client.strlen(keys_of(series_id)[0]), bytes_of(redis.client, series_id)
            post(rows[-1:])
            written = (redis.client.info("persistence")["aof_current_size"] - before) // BLOCK
            return [f"{size:,}" for size in (state, fullest, written)]

        table = ([name, *measured(f"series-{n}", *kind)] for n, (name, kind) in enumerate(KINDS.items()))
        print_table(["Series", "State, bytes", "In Redis at its fullest", "Written by an update"], table)
