"""Embeddings and similar series, on a real server and a real Redis."""

import asyncio
import time
from types import SimpleNamespace

import numpy as np
import pytest
from redis import Redis

from bench.servers import motecast_server
from bench.training import CPU
from motecast.models.contrastive.loading import load_encoder
from motecast.service.similarity import index, refresher
from motecast.service.similarity.index import KEYS
from motecast.service.similarity.search import SMALL_FLEET, Search
from motecast.service.store.embedded import embedded_redis
from motecast.service.store.shards import by_shard
from motecast.service.store.store import Store
from tests.kinds import KINDS, cosine, untrained_encoder
from tests.support import DAY, MINUTE, Remote, eventually

EACH = 12  # series of each kind: too many for a search to refresh them itself


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    with embedded_redis(tmp_path_factory.mktemp("similar")) as url:
        yield url


@pytest.fixture(scope="module")
def own_client(redis_url):
    with motecast_server("--redis-url", redis_url) as running:
        yield running.client
        assert "Traceback" not in running.output()


def similar(series, k=5):
    return {each["id"]: each["score"] for each in series.call("GET", "/similar", k=k)["similar"]}


@pytest.fixture(scope="module")
def fleet(own_client):
    rng, fleet = np.random.default_rng(0), {}
    for i in range(EACH):
        for kind, make in KINDS.items():
            fleet[f"{kind}/{i}"] = series = Remote(own_client, f"{kind}/{i}")
            series.post(10.0 ** rng.integers(6) * make(300, rng))
            if len(fleet) <= 3:  # a small fleet is current at once
                assert set(similar(series)) == set(fleet) - {series.id}
    assert len(fleet) > SMALL_FLEET
    eventually(lambda: len(similar(series, 1000)) == len(fleet) - 1)
    return fleet


def test_the_nearest_series_are_of_the_same_kind_and_scores_are_cosines(fleet):
    vectors = {name: series.call("GET", "/embedding")["embedding"] for name, series in fleet.items()}
    for name, series in fleet.items():
        cosines = {other: cosine(vectors[name], vector) for other, vector in vectors.items() if other != name}
        found = similar(series, 3)
        assert list(found.values()) == pytest.approx(sorted(cosines.values(), reverse=True)[:3], abs=1e-5)
        assert found == pytest.approx({other: cosines[other] for other in found}, abs=1e-5)
        assert {other.split("/")[0] for other in found} == {name.split("/")[0]}


def test_a_series_is_followed_as_it_changes_and_is_gone_once_deleted(fleet, own_client, redis_url):
    series, values = Remote(own_client, "fickle"), fleet["spikes/0"].history()["y"]
    series.post(KINDS["cycle"](300, np.random.default_rng(1)))
    eventually(lambda: "fickle" in similar(fleet["cycle/0"], EACH))
    series.post(values)
    assert similar(series, 1) == pytest.approx({"spikes/0": 1.0}, abs=1e-5)
    eventually(lambda: "fickle" in similar(fleet["spikes/0"], 1))
    series.call("DELETE")
    assert len(found := similar(fleet["spikes/0"])) == 5
    assert "fickle" not in found
    with Redis.from_url(redis_url) as redis:
        eventually(lambda: not any(redis.hexists(key, "fickle") for key in KEYS))


def test_a_series_without_an_embedding_says_why(fleet, own_client):
    series = Remote(own_client, "brief")
    series.call("GET", "/similar", 404)
    series.configure(freq="h")
    assert "it has 0 values" in series.call("GET", "/embedding", 409)["detail"]
    series.post([None] * 15)
    assert "it has 0 values" in series.call("GET", "/embedding", 409)["detail"]
    series.post(np.arange(15.0))
    assert "it has 15 values in its newest 512 steps" in series.call("GET", "/similar", 409)["detail"]
    assert fleet["walk/0"].call("GET", "/similar", 422, k=0)["detail"].startswith("k:")
    series.call("DELETE")


def test_the_embedding_is_of_the_values_that_a_model_would_see(new_series):
    values = KINDS["cycle"](200, np.random.default_rng(0))
    plain, counter, events, targets = (
        new_series(),
        new_series(kind="counter"),
        new_series(aggregate="sum", freq="h"),
        new_series(),
    )
    plain.post(values, step=DAY, deal=["none", "big"] * 100)
    counter.post(np.r_[0, values.cumsum()])
    events.post(np.column_stack([values - 7, 0 * values + 7]).ravel(), step=30 * MINUTE)
    targets.post([{"a": value, "b": 3 * value} for value in values])
    expected, *others = (each.call("GET", "/embedding")["embedding"] for each in (plain, counter, events, targets))
    assert np.allclose(others, expected, atol=1e-4)


def is_quiet(redis_url):
    with Redis.from_url(redis_url) as redis:
        before = redis.info("stats")["total_commands_processed"]
        time.sleep(1.5)
        return redis.info("stats")["total_commands_processed"] == before + 1


def test_the_refresher_falls_silent_and_other_workers_redo_its_work_only_for_new_weights(fleet, redis_url, tmp_path):
    eventually(lambda: is_quiet(redis_url))

    async def series_embedded_by_two_workers(encoder, fingerprint):
        embedded, embed = [], encoder.embed
        encoder.embed = lambda values: embedded.extend(values) or embed(values)
        searches = [Search(Store(redis_url), encoder, fingerprint) for _ in range(2)]
        known_before = len((await searches[0].index.scores(np.ones(encoder.size, np.float32)))[0])
        await asyncio.gather(*map(refresher.sweep, searches))
        await asyncio.gather(*(search.store.close() for search in searches))
        return known_before, len(embedded)

    assert asyncio.run(series_embedded_by_two_workers(*load_encoder(None, CPU))) == (len(fleet), 0)
    assert asyncio.run(series_embedded_by_two_workers(untrained_encoder(tmp_path), "other")) == (0, len(fleet))
    assert asyncio.run(series_embedded_by_two_workers(*load_encoder(None, CPU))) == (0, len(fleet))


def test_a_large_part_of_the_index_is_read_again_only_after_a_while(tmp_path, monkeypatch):
    crowded = by_shard(index.KEYS, map(str, range(20_000)))[index.KEYS[0]]
    vector = np.ones(4, np.float32)

    async def sizes_seen(url):
        embeddings, sizes = index.EmbeddingIndex(store := Store(url), "any", len(vector)), []
        for size in (1, 2, index.LARGE_COPY + 1, len(crowded)):
            await embeddings.write(dict.fromkeys(crowded[:size], index.Entry(b"a token!", vector)))
            sizes.append(len((await embeddings.scores(vector))[0]))
        later = time.monotonic() + index.LARGE_COPY_SECONDS
        monkeypatch.setattr(index, "time", SimpleNamespace(monotonic=lambda: later))
        sizes.append(len((await embeddings.scores(vector))[0]))
        await store.close()
        return sizes

    with embedded_redis(tmp_path) as url:
        assert asyncio.run(sizes_seen(url)) == [1, 2, index.LARGE_COPY + 1, index.LARGE_COPY + 1, len(crowded)]


def test_background_work_takes_less_when_the_worker_is_busy():
    async def share_taken(is_busy):
        async def work():
            async with refresher.paced():
                time.sleep(0.02)

        started, task = time.monotonic(), asyncio.create_task(work())
        while is_busy and not task.done():
            await asyncio.sleep(0)
        await task
        return 0.02 / (time.monotonic() - started)

    assert asyncio.run(share_taken(is_busy=True)) < 0.021
    assert 0.021 < asyncio.run(share_taken(is_busy=False)) <= 0.2
