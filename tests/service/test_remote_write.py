import struct
import uuid

import cramjam
import numpy as np
import pytest

from bench.servers import motecast_server
from motecast.service.limits import MAX_BODY_BYTES
from tests.prometheus import needs_prometheus, prometheus_server
from tests.support import START, Remote, assert_same_forecast, daily_cycle, eventually

STALE = struct.unpack("<d", bytes.fromhex("020000000000f07f"))[0]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def write_request(*series):
    """Encoded by hand from the specification, apart from the product's decoder."""
    encoded = b""
    for labels, samples in series:
        parts = [field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in labels.items()]
        parts += [
            field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + varint(int(1000 * t))) for t, value in samples
        ]
        encoded += field(1, b"".join(parts))
    return bytes(cramjam.snappy.compress_raw(encoded))


def write(client, *series, status=204, **query):
    response = client.post("/api/v1/write", content=write_request(*series), params=query)
    assert response.status_code == status, response.text
    return response


@pytest.fixture
def metric():
    return f"m_{uuid.uuid4().hex}"


def test_scrapes_are_averaged_into_the_step_once(client, metric, new_series):
    values, stepped = daily_cycle(400, np.random.default_rng(0)), new_series()
    samples = [(START + 7.25 + 15 * i, value) for i, value in enumerate(values)]
    labels = {"mountpoint": "/", "__name__": metric, "job": 'a "b"'}
    for part in (samples[:150], samples[150:], samples[100:200], [(START + 6000, STALE)]):
        write(client, (labels, part), step="1m")
    stepped.post([*values.reshape(-1, 4).mean(axis=1)[:-1], None], step=60)
    assert_same_forecast(Remote(client, f'{metric}{{job="a \\"b\\"",mountpoint="/"}}').forecast(), stepped.forecast())


def test_a_counter_becomes_its_increase_per_step(client, metric):
    write(client, ({"__name__": f"{metric}_total"}, [(START + 15 * i, 30 * (i % 333)) for i in range(1000)]))
    series = Remote(client, f"{metric}_total")
    assert (series.summary()["freq"], series.summary()["resets"]) == ("5min", 3)
    assert series.bands(3) == pytest.approx(600, rel=0.01)


def test_what_is_not_a_version_1_request_is_refused(client):
    write(client)
    version_2 = {"content-type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
    assert client.post("/api/v1/write", content=write_request(), headers=version_2).status_code == 415
    for body in (b"\x05plain", bytes(cramjam.snappy.compress_raw(b"\x0a\xff"))):
        assert "not a snappy" in client.post("/api/v1/write", content=body).json()["detail"]
    assert client.post("/api/v1/write", content=varint(MAX_BODY_BYTES + 1) + b"\x00a").status_code == 413
    assert "step" in write(client, status=422, step="often").text


def test_the_cap_keeps_new_series_out_but_not_known_ones(tmp_path):
    def sampled(names, t):
        return [({"__name__": name}, [(t, 1.0)]) for name in names]

    with motecast_server("--data-dir", tmp_path, "--remote-write-series", 2) as server:
        write(server.client, *sampled("ab", START))
        assert "its 2 series" in write(server.client, *sampled("cab", START + 15), status=400).text
        assert [(each["id"], each["kept_rows"]) for each in server.client.get("/v1/series").json()["series"]] == [
            ("a", 2),
            ("b", 2),
        ]
        server.client.delete("/v1/series/a")
        write(server.client, *sampled("c", START + 30))


@needs_prometheus
def test_a_real_prometheus_writes_what_it_scrapes(server, client, metric, tmp_path):
    configuration = {
        "global": {"scrape_interval": "200ms"},
        "scrape_configs": [{"job_name": metric, "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}],
        "remote_write": [
            {
                "url": f"{server.url}/api/v1/write?step=1s",
                "queue_config": {"batch_send_deadline": "100ms"},
                "metadata_config": {"send_interval": "1s"},
                "write_relabel_configs": [
                    {"source_labels": ["__name__"], "regex": "up|process_cpu_seconds_total", "action": "keep"}
                ],
            }
        ],
    }
    labels = f'{{instance="127.0.0.1:{server.port}",job="{metric}"}}'
    up, busy = Remote(client, f"up{labels}"), Remote(client, f"process_cpu_seconds_total{labels}")
    with prometheus_server(tmp_path, configuration) as prometheus:
        eventually(lambda: client.get(up.url).json().get("steps", 0) > 4, 60)
        kept = up.history()
        scraped = prometheus.client.get("/api/v1/query", params={"query": "up[5m]"}).json()["data"]["result"][0][
            "values"
        ]
        assert "level=error" not in prometheus.output()
    assert [np.datetime64(t[:-1], "ms").astype(int) for t in kept["t"]] == [
        round(1000 * t) for t, _ in scraped[: len(kept["t"])]
    ]
    assert up.bands(1)[1, 0] == pytest.approx(1, abs=0.05)
    assert busy.summary()["kind"] == "counter"
