import numpy as np
import pytest
from redis import Redis

from bench.servers import motecast_server
from motecast.service.backup.commands import back_up, restore_from
from tests.service.test_fleet import SHIFTED, rows_of
from tests.service.test_remote_write import write
from tests.support import START, Remote, daily_cycle

ODD_ID = "north/{café} 100%"
FILLERS = [f"filler-{n:02}" for n in range(40)]  # more than a page
IDS = sorted(["long", "shifted", "planned", "pair", "declared", "single", "scraped", ODD_ID, *FILLERS])


class Site:
    """A running server with one series of each kind, and a backup of them."""

    def __init__(self, client, folder):
        self.client, self.data, self.backup = client, folder / "data", folder / "whole.backup"
        self.redis = Redis(unix_socket_path=str(self.data / "redis.sock"))

    def __getitem__(self, series_id):
        return Remote(self.client, series_id)

    def fill(self):
        rng = np.random.default_rng(0)
        self["long"].post(daily_cycle(3300, rng))  # enough to be trimmed, which leaves a snapshot
        self["long"].post([100, 101], first=3300)
        self["shifted"].configure(alert_above=105, timezone="Europe/Berlin")
        self["shifted"].post_rows(rows_of(SHIFTED))
        promo = rng.random(200) < 0.3
        self["planned"].post(daily_cycle(200, rng) + 30 * promo, promo=promo)
        self["planned"].call("PUT", "/future", body={"future": {"promo": [True] * 24}})
        self["pair"].post([{"a": y, "b": -y} for y in daily_cycle(60, rng)])
        self["declared"].configure(freq="1d")
        self["single"].post([1])
        write(self.client, ({"__name__": "scraped"}, [(START + 15 * i, i % 7) for i in range(210)]))
        for series_id in (ODD_ID, *FILLERS):
            self[series_id].post(daily_cycle(8, rng))

    def answers(self):
        paths = ("", "/forecast?horizon=24", "/drift", "/observations", "/future")
        urls = [self[series_id].url + path for series_id in IDS if series_id not in FILLERS[1:] for path in paths]
        return {url: self.client.get(url).json() for url in [*urls, "/v1/series?limit=100", "/v1/drift?limit=100"]}


@pytest.fixture(scope="package")
def filled_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with motecast_server("--data-dir", folder / "data", "--embeddings", "off") as server:
        site = Site(server.client, folder)
        site.fill()
        site.original = site.answers()
        back_up(site.data, site.backup, overwrite=False)
        yield site
        site.redis.close()


@pytest.fixture
def site(filled_site):
    yield filled_site
    filled_site.redis.flushall()
    restore_from(filled_site.backup, filled_site.data, (), replace=False)
