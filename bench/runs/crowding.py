"""An update's cost among 100,000 series, few of which a worker can cache, beside its cost among 1,000.

Takes another size for the larger fleet. It needs 7 GB of memory.
"""

from contextlib import ExitStack
from itertools import cycle, islice

import numpy as np

from bench.fleets import Fleet
from bench.load import request, send_all
from bench.redises import redis_server
from bench.report import print_table
from bench.servers import motecast_server

DISTINCT, TURNS, UPDATES = 64, 7, 4000


def _seconds_each(port: int, fleet: Fleet, numbers: list[int]) -> float:
    rows = (fleet.next_rows([number]) for number in numbers)
    requests = [
        request(f"/v1/series/{row['id'][0]}/observations", {"observations": [{"t": row["t"][0], "y": row["y"][0]}]})
        for row in rows
    ]
    return 1 / send_all(port, requests, 64).rate


def main(count: str = "100000") -> None:
    sides = []
    with ExitStack() as stack:
        for fleet in (Fleet(1000, DISTINCT), Fleet(int(count), DISTINCT)):
            redis = stack.enter_context(redis_server(appendfsync="always", auto_aof_rewrite_percentage=0))
            server = stack.enter_context(motecast_server("--redis-url", redis.url))
            fleet.post_originals(server.client)
            fleet.copy_originals(redis.url)
            sides.append((server.port, fleet, cycle(range(len(fleet.ids)))))
        turns = [
            [_seconds_each(port, fleet, list(islice(order, UPDATES))) for port, fleet, order in sides]
            for _ in range(TURNS)
        ]
    few, many = np.median(turns, axis=0)
    row = [f"{few * 1e6:.0f} µs", f"{many * 1e6:.0f} µs", many / few]
    print_table(["An update among 1,000 series", f"Among {int(count):,}", "Ratio"], [row])
