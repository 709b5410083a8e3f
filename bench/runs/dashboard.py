"""How long the dashboard takes to open with 10,000 series, in a Chromium with an empty cache.

An argument gives another number of series.
"""

import statistics
import tempfile

from playwright.sync_api import Browser

from bench.browser import chromium
from bench.feeds import START
from bench.report import print_table
from bench.servers import Process, motecast_server

OPENINGS, BATCH = 7, 1000

# Milliseconds from the start of navigation to the first frame that has the rows.
_WHEN_DRAWN = """window.drawn = new Promise((resolve) => {
    const look = () => document.querySelector(".fleet td") ? resolve(performance.now()) : requestAnimationFrame(look);
    look();
})"""


def _fill(server: Process, count: int) -> None:
    for first in range(0, count, BATCH):
        ids = [f"series-{number:06}" for number in range(first, min(first + BATCH, count))]
        columns = {"id": ids * 2, "t": [START] * len(ids) + [START + 3600] * len(ids), "y": [1.5] * 2 * len(ids)}
        server.client.post("/v1/observations", json=columns).raise_for_status()


def _opening(browser: Browser, url: str) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        page.add_init_script(_WHEN_DRAWN)
        page.goto(url)
        return page.evaluate("window.drawn")


def main(count: str = "10000") -> None:
    with tempfile.TemporaryDirectory() as folder, motecast_server("--data-dir", folder) as server:
        _fill(server, int(count))
        rows = []
        with chromium() as browser:
            for view, fragment in (("All series", ""), ("A search", "#/?search=99")):
                times = [_opening(browser, f"{server.url}/{fragment}") for _ in range(OPENINGS)]
                rows.append([view, f"{int(count):,}", f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms"])
    print_table(["View", "Series", f"Median of {OPENINGS}", "Slowest"], rows)
