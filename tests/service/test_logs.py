import json
import logging
from pathlib import Path

import httpx
import pytest

from motecast.service.config import ServerConfig, name_of_store
from motecast.service.keys import Keys
from motecast.service.logs import BURST, WINDOW_SECONDS, log_handler
from tests.support import READ_KEY, WRITE_KEY, bearer


@pytest.fixture
def logged(capsys):
    def lines_of(records, log_format="json", **options):
        handler = log_handler(ServerConfig(log_format=log_format, **options), Keys(api_key=WRITE_KEY))
        for fields in records:
            handler.handle(logging.makeLogRecord({"levelno": logging.WARNING, "levelname": "WARNING"} | fields))
        return capsys.readouterr().err.splitlines()

    return lines_of


def test_a_server_logs_json_without_keys_or_routine_requests(keyed_server):
    keyed_server.client.get("/v1/series/routine")
    httpx.put(f"{keyed_server.url}/v1/series/{WRITE_KEY}", headers=bearer(READ_KEY), trust_env=False)
    output = keyed_server.output()
    lines = [json.loads(line) for line in output.splitlines()]
    assert all({"time", "level", "logger", "pid", "message"} <= line.keys() for line in lines)
    assert {"uvicorn.error", "motecast.service.server"} <= {line["logger"] for line in lines}
    assert any(line.get("status") == 403 for line in lines)
    command = Path(f"/proc/{keyed_server.process.pid}/cmdline").read_text()
    assert not any(text in output + command for text in (WRITE_KEY, READ_KEY, "routine"))


@pytest.mark.parametrize("url", ["rediss://user:p%40ss-word@host/0", "unix:///redis.sock?db=1&password=p%40ss-word"])
@pytest.mark.parametrize("log_format", ["json", "text"])
def test_secrets_are_struck_out_wherever_they_turn_up(logged, url, log_format):
    error = ValueError("p@ss-word")
    record = {"msg": "at %s", "args": (url,), "given": [WRITE_KEY], "exc_info": (ValueError, error, None)}
    text = "".join(logged([record], log_format, redis_url=url))
    assert text.count("***") == 3
    assert "ss-word" not in text
    assert WRITE_KEY not in text


def test_a_users_text_stays_text(logged):
    hostile = 'a"}\n{"level": "error"}\x1b[2J\u2028%s\ud800'
    record = {"msg": "%s!", "args": (hostile,), "series": hostile, "level": "forged", "share": float("nan")}
    (line,) = map(json.loads, logged([record]))
    assert (line["message"], line["series"], line["level"], line["share"]) == (f"{hostile}!", hostile, "warning", "nan")
    (line,) = logged([record], "text")
    assert line.isprintable()


def test_repeats_are_held_back_and_counted(logged):
    records = [{"status": 401, "created": 100 + i / 1000} for i in range(1000)]
    records += [{"status": 503, "created": 102}, {"status": 401, "created": 101 + WINDOW_SECONDS}]
    lines = [json.loads(line) for line in logged(records)]
    assert [line["status"] for line in lines] == [401] * BURST + [503, 401]
    assert lines[-1]["suppressed"] == 1000 - BURST


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rediss://user:se@cret@redis-1.local:6380/2?ssl_ca_certs=/ca.pem", "the Redis at redis-1.local:6380/2"),
        ("redis://[::1]:6379?password=secret", "the Redis at [::1]:6379"),
        ("unix:///run/redis.sock?password=secret", "the Redis at /run/redis.sock"),
        ("unix:///run/redis.sock?password=se@cret", "the given Redis"),
        ("redis://:12/secret@host", "the given Redis"),
        ("redis://user:secret", "the given Redis"),
        ("redis://:123456", "the given Redis"),
    ],
)
def test_a_store_is_named_without_its_password(url, name):
    assert name_of_store(url) == name
