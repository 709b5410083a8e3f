"""The stated limits, against a real server. `./run bench limits` also tries the slow cases."""

import socket
import sys
from contextlib import suppress

import pytest

from bench.limit_cases import INSIDE, OUTSIDE, attempt, prepare

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps and reads memory as Linux does")


def each_of(cases):
    return pytest.mark.parametrize("case", [case for case in cases if not case.is_slow], ids=lambda case: case.name)


@pytest.fixture(scope="module")
def prepared(server):
    prepare(server)
    yield server
    for series in server.client.get("/v1/series", params={"prefix": "limits."}).json()["series"]:
        server.client.delete(f"/v1/series/{series['id']}").raise_for_status()


@each_of(INSIDE)
def test_just_inside_a_limit_is_served(prepared, case):
    response, seconds, added_mib = attempt(prepared, case, cap_mib=1024)
    assert response.status_code == case.status, response.text[:300]
    assert seconds < 20
    assert added_mib < 400


@each_of(OUTSIDE)
def test_far_outside_a_limit_is_refused_quickly_and_clearly(prepared, case):
    response, seconds, added_mib = attempt(prepared, case, cap_mib=1024)
    assert (response.status_code, case.says in response.text) == (case.status, True), response.text[:300]
    assert seconds < 5
    assert added_mib < 200
    assert prepared.client.get("/v1/series/limits.refused/forecast").status_code == 404


def test_headers_without_end_are_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx-filler: ")
        with suppress(ConnectionError):
            connection.sendall(b"a" * 70 * 1024)
        assert b"64 KiB" in connection.recv(1000)


def test_an_alert_horizon_is_checked_against_a_step_set_later(series):
    series.configure(alert_horizon="1Y")
    assert "alert_horizon" in series.configure(422, freq="h")["detail"]
    assert series.configure(freq="D")["declared"] == {"freq": "D", "alert_horizon": "Y"}
