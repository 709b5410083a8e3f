import numpy as np
import pytest
from playwright.sync_api import expect

from bench.servers import motecast_server
from motecast.service.demo import FEEDS, HISTORY, STEP_SECONDS
from tests.support import KEYS, READ_KEY, Remote, bearer, eventually


@pytest.fixture(scope="module")
def real_data(tmp_path_factory):
    return tmp_path_factory.mktemp("real")


@pytest.fixture(scope="module")
def demo(real_data):
    """The server would refuse to start if it tried this Redis, which does not exist."""
    options = ("--workers", 2, "--data-dir", real_data, "--redis-url", f"unix://{real_data}/redis.sock")
    with motecast_server("--demo", *options, environment=KEYS) as running:
        eventually(lambda: all(series["steps"] for series in running.client.get("/v1/series").json()["series"]))
        yield running


def test_the_demo_leaves_real_data_alone_and_says_so(demo, real_data):
    assert list(real_data.iterdir()) == []
    assert "neither --data-dir nor --redis-url is used" in demo.output()


def test_the_feeds_show_what_their_names_say(demo):
    drifts = {series_id: Remote(demo.client, series_id).drift() for series_id in FEEDS}
    kinds = {series_id: [event["kind"] for event in drift["events"]] for series_id, drift in drifts.items()}
    assert kinds["orders.level-shift"] == ["level"]
    assert kinds["latency.noise-triples"] == ["volatility"]
    assert kinds["pressure.dynamics-change"] == ["dynamics"]
    assert set(kinds["sales.promotion-fades"]) == {"covariate_effect"}
    assert kinds["traffic.stable"] == kinds["queue.lone-spike"] == []
    assert drifts["sensor.stopped"]["status"] == "stale"
    assert drifts["thermostat.young"]["status"] == "warming"


def test_several_workers_stream_one_unbroken_series(demo):
    series = Remote(demo.client, "traffic.stable")
    steps = series.summary()["steps"]
    eventually(lambda: series.summary()["steps"] > steps)
    history = series.history()
    stamps = np.array([stamp.rstrip("Z") for stamp in history["t"]], "M8[s]").astype(int)
    assert set(np.diff(stamps)) == {STEP_SECONDS}
    assert history["y"] == [FEEDS[series.id].row_at(step - HISTORY)["y"] for step in range(len(stamps))]


def test_the_dashboard_says_that_it_is_a_demo(demo, visit):
    page = visit(demo, extra_http_headers=bearer(READ_KEY))
    expect(page.locator("#demo")).to_be_visible()
    expect(page.locator("td.id")).to_have_count(len(FEEDS))
