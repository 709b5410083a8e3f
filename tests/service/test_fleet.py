"""The fleet, worst first, and the index behind it."""

import asyncio
import time
import uuid

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from motecast.service.api.gauges import FleetGauges
from motecast.service.api.observations import parse_rows
from motecast.service.engine import fleet, writer
from motecast.service.engine.engine import Engine
from motecast.service.engine.entries import STATUSES
from motecast.service.store.embedded import embedded_redis
from motecast.service.store.ranking import RANKING_KEYS, Entry
from motecast.service.store.store import Store
from tests.support import DAY, HOUR, Remote

THIS_HOUR = int(time.time()) // HOUR * HOUR
CALM = 100 + np.random.default_rng(0).standard_normal(300)
SHIFTED = CALM + 8 * (np.arange(300) >= 285)


def rows_of(values, until=THIS_HOUR):
    return [{"t": until - HOUR * age, "y": y} for age, y in zip(range(len(values))[::-1], values, strict=True)]


async def post(engine, series_id, values, until=THIS_HOUR):
    await engine.change(series_id, parse_rows({"observations": rows_of(list(map(float, values)), until)})[0])


async def configure(engine, series_id, **settings):
    await engine.change(series_id, lambda draft, _: draft.configured(settings))


async def statuses(engine):
    page = await fleet.worst_first(engine.store, "", "", "", 100)
    assert page["counts"] == {each: [row["status"] for row in page["series"]].count(each) for each in STATUSES}
    return {row["id"]: row["status"] for row in page["series"]}


async def scraped(gauges):
    families = text_string_to_metric_families((await gauges.exposition()).decode())
    samples = (sample for family in families for sample in family.samples)
    return {(each.name.removeprefix("motecast_"), *each.labels.values()): each.value for each in samples}


@pytest.fixture
def run(tmp_path, catalogue):
    """Runs a scenario with two workers on an empty Redis."""

    async def with_workers(scenario, url):
        workers = [Engine(Store(url), catalogue) for _ in range(2)]
        try:
            await scenario(*workers)
        finally:
            for each in workers:
                await each.store.close()

    with embedded_redis(tmp_path) as url:
        yield lambda scenario: asyncio.run(with_workers(scenario, url))


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(seconds):
        for module in (fleet, writer):
            monkeypatch.setattr(module, "now", lambda: seconds * 1_000_000)

    return set_to


def test_the_fleet_is_listed_worst_first_in_pages_and_by_search_and_status(client):
    tag = uuid.uuid4().hex
    kinds = {"a:young": rows_of(CALM[:5]), "b<calm>": rows_of(CALM), "c/old": rows_of(CALM, THIS_HOUR - DAY)}
    for name, rows in (kinds | {"d-Große": rows_of(SHIFTED)}).items():
        Remote(client, f"{tag}{name}").post_rows(rows)

    def page(**query):
        return client.get("/v1/drift", params={"search": tag.upper()} | query).json()

    rows, cursor = [], ""
    for _ in STATUSES:
        answer = page(limit=1, cursor=cursor)
        rows, cursor = rows + answer["series"], answer["cursor"]
    assert cursor is None
    assert [row["status"] for row in rows] == list(STATUSES)
    assert rows == page(status="")["series"]
    assert rows[0]["event"]["kind"] == "level"
    assert rows[0]["severity"] > rows[2]["severity"]
    assert [row["id"] for row in page(status="stale")["series"]] == [f"{tag}c/old"]
    assert [row["id"] for row in page(search=f"{tag}D-GROSS")["series"]] == [f"{tag}d-Große"]
    client.delete(Remote(client, f"{tag}d-Große").url)
    assert page()["counts"]["drifting"] == answer["counts"]["drifting"] - 1
    assert len(page()["series"]) == 3


@pytest.mark.parametrize("query", [{"status": "bad"}, {"cursor": "nonsense"}, {"limit": 0}, {"prefix": "a"}])
def test_a_bad_query_is_named(client, query):
    response = client.get("/v1/drift", params=query)
    assert response.status_code == 422
    assert next(iter(query)) in response.json()["detail"]


def test_single_updates_seldom_write_the_index_but_a_change_of_status_does(run):
    async def scenario(one, other):
        await post(one, "a", CALM[:200])
        versions = set()
        for hour, value in enumerate(CALM[200:220], 1):
            await post(one, "a", [value], THIS_HOUR + hour * HOUR)
            versions.add((await one.store.ranking.read(["a"]))["a"].version)
        assert len(versions) <= 2
        await post(one, "b", SHIFTED[:285], THIS_HOUR - 3 * HOUR)
        assert (await statuses(other))["b"] == "stable"
        for hour, value in enumerate(SHIFTED[285:], -2):
            await post(one, "b", [value], THIS_HOUR + hour * HOUR)
        assert (await statuses(other))["b"] == "drifting"

    run(scenario)


def test_staleness_follows_the_series_and_not_its_entry(run, set_clock):
    async def scenario(one, other):
        for name in ("live", "stopped"):
            await post(one, name, CALM[:290])
        for hour in range(1, 9):
            await post(one, "live", [CALM[290 + hour]], THIS_HOUR + hour * HOUR)
        set_clock(THIS_HOUR + 8 * HOUR)
        assert await statuses(other) == {"stopped": "stale", "live": "stable"}
        await post(one, "stopped", [100], THIS_HOUR + 8 * HOUR)
        assert await statuses(other) == {"stopped": "stable", "live": "stable"}
        set_clock(THIS_HOUR + DAY)
        assert await statuses(other) == {"stopped": "stale", "live": "stale"}

    run(scenario)


def test_the_index_is_rebuilt_and_forgets_what_is_gone(run):
    async def scenario(one, other):
        await post(one, "kept", SHIFTED)
        await post(one, "gone", CALM)
        late = await one.store.ranking.read(["kept", "gone"])
        await one.delete("gone")
        await one.store.redis.delete(*RANKING_KEYS)
        await one.store.ranking.write({"gone": late["gone"]})
        assert await statuses(other) == {"kept": "drifting"}
        await one.store.ranking.write({"kept": late["kept"]._replace(version=late["kept"].version - 1, rank=3)})
        assert await one.store.ranking.read(["kept", "gone"]) == {"kept": late["kept"]}

    run(scenario)


def test_a_survey_reads_a_large_fleet_in_small_pages_and_misses_nothing(run):
    async def scenario(one, other):
        severities = np.random.default_rng(0).permutation(3000) / 3000
        entries = {f"s{n}": Entry(1, n % 2 * 2, each, 0, 2**62, n < 3, False) for n, each in enumerate(severities)}
        await one.store.listing.add(list(entries))
        await one.store.ranking.write(entries | {f"gone{n}": entries["s0"] for n in range(3000)})
        read, sizes = other.store.ranking.read, []
        other.store.ranking.read = lambda ids: sizes.append(len(ids)) or read(ids)
        counts, thresholds, first = await fleet.survey(other.store, 10)
        assert (list(counts.values()), thresholds) == ([1500, 0, 1500, 0], 3)
        assert [place.id for place in first] == [f"s{2 * n}" for n in np.argsort(-severities[::2])[:10]]
        assert max(sizes) <= 256
        assert await one.store.ranking.count() == sum(sizes) == len(entries)
        favoured = (await fleet.survey(other.store, 3, thresholds_first=True)).first
        assert {place.id for place in favoured} == {"s0", "s1", "s2"}

    run(scenario)


def test_gauges_favour_thresholds_then_the_worst_and_agree_between_workers(run):
    odd = 'disk "a"\\{b}'

    async def scenario(one, other):
        for name, values in {odd: CALM, "young": CALM[:9], "calm": CALM, "shifted": SHIFTED}.items():
            await post(one, name, values)
        await configure(one, odd, alert_above=100, alert_horizon="1d")
        await configure(one, "young", alert_above=100)
        gauges = FleetGauges(other, cap=3)
        samples = await scraped(gauges)
        assert samples == pytest.approx(await scraped(FleetGauges(one, cap=3)))
        assert {key[1] for key in samples if key[0] == "series_status"} == {odd, "young", "shifted"}
        assert [samples["fleet_series", status] for status in STATUSES] == [1, 0, 2, 1]
        assert [key[1] for key in samples if key[0] == "series_breach_probability"] == [odd]
        assert samples["series_breach_probability", odd, ""] > 0.95
        assert 99 < samples["series_forecast", "0.5", odd, ""] < 101
        await configure(one, odd, alert_above=200)
        assert (await scraped(gauges))["series_breach_probability", odd, ""] < 0.05
        assert (await scraped(FleetGauges(one, cap=1)))["fleet_ungauged_thresholds",] == 1

    run(scenario)


def test_each_target_has_its_gauges(client, series):
    series.configure(alert_below=50)
    series.post_rows(rows_of([{"high": value, "low": value - 90} for value in CALM]))
    families = {family.name: family.samples for family in text_string_to_metric_families(client.get("/metrics").text)}
    breaches = (each for each in families["motecast_series_breach_probability"] if each.labels["series"] == series.id)
    assert {each.labels["target"]: round(each.value) for each in breaches} == {"high": 0, "low": 1}


def test_a_scrape_says_when_redis_is_away(tmp_path, catalogue):
    with embedded_redis(tmp_path) as url:
        gauges = FleetGauges(Engine(Store(url), catalogue))
    assert asyncio.run(scraped(gauges)) == {("redis_up",): 0}
