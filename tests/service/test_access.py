"""Who is let in, on servers with and without keys."""

import json
import os
import re
from pathlib import Path

import httpx
import pandas as pd
import pytest

import motecast.service
from bench.servers import free_port
from motecast.client import Client, ClientError, RequestError
from tests.support import READ_KEY, WRITE_KEY, Remote, bearer
from tests.support import motecast as run_motecast

READING_POSTS = {"/v1/forecasts", "/v1/series/{id}/forecast", "/v1/series/{id}/breach"}
ROWS = json.dumps({"observations": [{"t": 1735689600, "y": 1}]})


@pytest.fixture(scope="module")
def stranger(keyed_server):
    with httpx.Client(base_url=keyed_server.url, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def calls(keyed_server):
    paths = keyed_server.client.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths for method in paths[path] if path not in ("/healthz", "/readyz")]


def test_every_call_needs_a_key(stranger, calls):
    others = [("GET", path) for path in ("/docs", "/openapi.json", "/dashboard/server.json", "/none", "/healthz/")]
    others += [("POST", path) for path in ("/", "/healthz", "/dashboard/main.js")]
    wrong = ({}, bearer("wrong"), bearer(WRITE_KEY[:-1]), bearer(WRITE_KEY + "a"), {"Authorization": "Bearer"})
    assert len(calls) > 20
    for method, path in calls + others:
        for headers in (*wrong, {"Authorization": f"Basic {WRITE_KEY}"}):
            response = stranger.request(method, path.format(id="a"), headers=headers)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), (method, path)
            assert WRITE_KEY[:-1] not in response.text


def test_health_checks_and_static_files_need_none(stranger):
    for path in ("/healthz", "/readyz", "/", "/dashboard/main.js"):
        assert stranger.get(path).status_code == 200
    for path in (b"/dashboard/../v1/series", b"/dashboard/../routes.py", b"/dashboard/%2E%2E/routes.py"):
        assert stranger.get("/", extensions={"target": path}).status_code == 404


def test_the_read_key_only_reads(keyed_server, stranger, calls):
    series = Remote(keyed_server.client, "kept/forecast")
    series.post(range(40))
    before = series.summary()
    for method, path in calls:
        response = stranger.request(method, path.format(id="kept%2Fforecast"), headers=bearer(READ_KEY))
        is_read = method == "GET" or path in READING_POSTS
        assert response.status_code in ((200, 409, 422) if is_read else (403,)), (method, path, response.text)
    assert series.summary() == before


def test_openapi_declares_the_bearer_token(keyed_server):
    schema = keyed_server.client.get("/openapi.json").json()
    ((name, scheme),) = schema["components"]["securitySchemes"].items()
    assert (scheme["scheme"], schema["security"]) == ("bearer", [{name: []}])
    assert schema["paths"]["/readyz"]["get"]["security"] == []


def test_with_a_key_any_name_reaches_the_server(keyed_server):
    assert keyed_server.client.get("/v1/series", headers={"host": "motecast.example"}).status_code == 200


def test_the_client_takes_a_key(keyed_server, monkeypatch):
    frame = pd.DataFrame({"ds": pd.date_range("2025-01-01", periods=5), "y": range(5)})
    monkeypatch.delenv("MOTECAST_API_KEY", raising=False)
    with Client(keyed_server.url) as client, pytest.raises(RequestError, match="set MOTECAST_API_KEY"):
        client.observe(frame, "client")
    monkeypatch.setenv("MOTECAST_API_KEY", f"{WRITE_KEY}\n")
    with Client(keyed_server.url, headers={"x-team": "a"}) as client:
        assert client.observe(frame, "client").accepted == 5
    with Client(keyed_server.url, api_key=READ_KEY) as client:
        assert len(client.forecast("client", 3)) == 3
        with pytest.raises(RequestError, match="only read"):
            client.delete("client")
    with pytest.raises(ClientError, match="printable") as raised:
        Client(keyed_server.url, api_key="private\nkey")
    assert "private" not in str(raised.value)


def test_import_takes_a_key(keyed_server, tmp_path):
    (table := tmp_path / "imported.csv").write_text("ds,y\n2025-01-01,1\n2025-01-02,2\n")
    command, variables = ("import", table, "--url", keyed_server.url), os.environ | {"MOTECAST_API_KEY": READ_KEY}
    assert "only read" in run_motecast(*command, status=1, env=variables).stderr
    report = run_motecast(*command, "--id", "imported", "--api-key", WRITE_KEY, env=variables).stdout
    assert report.endswith(""" -H "Authorization: Bearer $MOTECAST_API_KEY"\n""")
    assert Remote(keyed_server.client, "imported").history()["y"] == [1, 2]


@pytest.mark.parametrize(
    ("host", "variables", "cause"),
    [
        ("0.0.0.0", {}, "set a key first"),
        ("", {}, "set a key first"),
        ("127.0.0.1", {"MOTECAST_READ_KEY": "private"}, "set MOTECAST_API_KEY too"),
        ("127.0.0.1", {"MOTECAST_READ_KEY": "private", "MOTECAST_API_KEY": "private"}, "make them differ"),
        ("127.0.0.1", {"MOTECAST_API_KEY": "private key"}, "MOTECAST_API_KEY: a key must be printable"),
    ],
)
def test_an_unsafe_start_is_refused(tmp_path, host, variables, cause):
    # With this Redis, which does not exist, the server never listens, whatever the checks under test do.
    options = ("--host", host, "--port", free_port(), "--redis-url", f"unix://{tmp_path}/none.sock")
    said = run_motecast("serve", *options, status=1, env=os.environ | variables).stderr
    assert cause in said
    assert "private" not in said


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
        {"host": "rebound.example", "origin": "http://rebound.example", "sec-fetch-site": "same-origin"},
        {"host": "localhost.example:8000"},
        {"host": "127.0.0.1.example"},
    ],
    ids=str,
)
def test_without_a_key_another_origin_neither_reads_nor_writes(client, series, headers):
    posted = client.post(f"{series.url}/observations", content=ROWS, headers=headers | {"content-type": "text/plain"})
    assert (posted.status_code, client.get("/v1/series", headers=headers).status_code) == (403, 403)
    series.summary(status=404)


def test_without_a_key_programs_links_and_the_dashboard_work(server, client, series):
    hosts = [{"host": name} for name in ("localhost:8000", "LOCALHOST.", "[::1]:8000", "app.localhost")]
    for headers in ({}, {"origin": server.url}, {"sec-fetch-site": "same-origin"}, *hosts):
        assert client.post(f"{series.url}/observations", content=ROWS, headers=headers).status_code == 200
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert client.get("/", headers=link).status_code == 200
    assert client.post(f"{series.url}/observations", content=ROWS, headers=link).status_code == 403  # a form


def test_no_source_unpickles():
    unpickling = re.compile(
        r"import (pickle|joblib|dill|shelve|marshal)|from pickle|_pickle|(?<![.\w])(torch|np)\.load\("
    )
    root = Path(motecast.service.__file__).parents[1]
    sources = [path for folder in ("service", "models", "client") for path in (root / folder).rglob("*.py")]
    assert len(sources) > 100
    assert [path for path in sources if unpickling.search(path.read_text())] == []
