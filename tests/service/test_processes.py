"""Starting, stopping and killing real servers."""

import os
import shutil
import signal
import subprocess

import httpx
import numpy as np
import pytest
from redis import Redis, RedisError

from bench.servers import free_port, motecast_server
from motecast.service.store.embedded import embedded_redis, server_binary
from tests.support import Remote, assert_same_forecast, daily_cycle, eventually, motecast

VALUES = daily_cycle(3200, np.random.default_rng(0))


def redis_process_of(folder):
    with Redis(unix_socket_path=str(folder / "redis.sock")) as redis:
        return redis.info("server")["process_id"]


def answers_ping(url):
    try:
        with Redis.from_url(url) as redis:
            return redis.ping()
    except RedisError:
        return False


def test_kill_9_changes_no_forecast(tmp_path, series):
    with motecast_server("--data-dir", tmp_path) as server:
        killed = Remote(server.client, "killed")
        killed.post(VALUES[:3100])
        for step in range(3100, 3150):
            killed.post([VALUES[step]], first=step)
        before = killed.forecast()

        os.kill(redis_process_of(tmp_path), signal.SIGKILL)
        eventually(lambda: server.client.get("/readyz").status_code == 200)
        assert killed.forecast() == before

        redis = redis_process_of(tmp_path)
        server.stop(signal.SIGKILL)
        os.killpg(redis, signal.SIGKILL)
        server.start()
        assert killed.forecast() == before
        killed.post(VALUES[3150:], first=3150)
        series.post(VALUES)
        assert_same_forecast(killed.forecast(), series.forecast())

        assert server.stop() == 0
        assert not answers_ping(f"unix://{tmp_path}/redis.sock")


def test_every_worker_gives_the_same_answer(tmp_path):
    environment = {"MOTECAST_WORKERS": "2", "MOTECAST_DATA_DIR": str(tmp_path / ("deep" * 30))}
    with motecast_server(environment=environment) as server:
        eventually(lambda: server.output().count("startup complete") == 2, 120)
        # A new connection for each request, which either worker may take.
        with httpx.Client(base_url=server.url, headers={"connection": "close"}, trust_env=False) as client:
            series = Remote(client, "shared")
            series.post(VALUES[:100])
            for step in range(100, 130):
                version = series.post([VALUES[step]], first=step)["version"]
                first, second = series.forecast(), series.forecast()
                assert first == second
                assert first["version"] == version
            assert 'motecast_observations_total{outcome="accepted"} 130.0' in client.get("/metrics").text


def test_a_given_redis_is_used_and_its_absence_is_a_503(tmp_path):
    with embedded_redis(tmp_path) as url:
        server = motecast_server("--redis-url", url).__enter__()
        series = Remote(server.client, "remote")
        series.post(VALUES[:50])
    try:
        assert "Redis is not available" in series.post([1], first=50, status=503)["detail"]
        assert server.client.get("/readyz").headers["retry-after"] == "1"
        with embedded_redis(tmp_path):
            assert series.post([1], first=50)["accepted"] == 1
    finally:
        server.__exit__()


def test_a_redis_left_running_by_an_earlier_server_is_replaced(tmp_path):
    url, options = f"unix://{tmp_path}/redis.sock", "--port 0 --unixsocket redis.sock --appendonly yes --save ''"
    orphaned = f"exec flock redis.lock {server_binary()} {options} >/dev/null"
    with subprocess.Popen(orphaned, shell=True, cwd=tmp_path) as orphan:
        eventually(lambda: answers_ping(url))
        with Redis.from_url(url) as redis:
            redis.set("kept", "yes")
        with embedded_redis(tmp_path), Redis.from_url(url) as redis:
            assert orphan.wait(10) == 0
            assert redis.get("kept") == b"yes"


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server on PATH")
def test_a_data_folder_moves_between_valkey_and_redis(tmp_path, monkeypatch):
    without_redis = tmp_path / "bin"
    without_redis.mkdir()
    (without_redis / "sh").symlink_to(shutil.which("sh"))
    names = []
    for turn, path in enumerate((str(without_redis), os.environ["PATH"], str(without_redis)), start=1):
        monkeypatch.setenv("PATH", path)
        with embedded_redis(tmp_path / "data") as url, Redis.from_url(url) as redis:
            assert redis.incr("turns") == turn
            names.append(redis.info("server")["executable"])
            redis.bgrewriteaof()
            eventually(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
    assert names[0] != names[1]


def test_start_up_faults_name_their_cause(server, data_folder, tmp_path):
    def error_of(*options):
        return motecast("serve", "--port", free_port(), *options, status=1, cwd=tmp_path).stderr

    assert "another Motecast server is using" in error_of("--data-dir", data_folder)
    assert "cannot listen" in error_of("--port", server.port)
    assert "cannot use the Redis" in error_of("--redis-url", f"unix://{tmp_path}/none.sock")
    assert "--workers" in error_of("--workers", 0)
