"""The HTTP contract, against a real server."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from motecast.service.limits import MAX_BODY_BYTES, MAX_ID_LENGTH
from tests.support import HOUR, START, Remote, assert_same_forecast, daily_cycle

VALUES = daily_cycle(240, np.random.default_rng(0))


def counts(receipt):
    return receipt["accepted"], receipt["duplicates"], receipt["corrected"], len(receipt["rejected"])


def test_a_first_forecast_needs_no_set_up(series):
    receipt = series.post(VALUES)
    forecast = series.forecast(24, quantiles="0.1,0.5,0.9")
    assert counts(receipt) == (240, 0, 0, 0)
    assert forecast["version"] == receipt["version"]
    assert (forecast["t"][0], forecast["t"][-1]) == ("2025-01-11T00:00:00Z", "2025-01-11T23:00:00Z")
    assert list(forecast["quantiles"]) == ["0.1", "0.5", "0.9"]
    truth = daily_cycle(24, np.random.default_rng(0), noise=0)
    assert np.abs(forecast["mean"] - truth).mean() < np.abs(VALUES[-24:] - truth).mean()
    assert series.call("POST", "/forecast", body={"horizon": 24, "quantiles": [0.1, 0.5, 0.9]}) == forecast


def test_two_points_are_enough_and_one_is_not(series):
    series.post([10.5])
    assert "second observation" in series.forecast(status=409)["detail"]
    assert series.drift()["status"] == "warming"
    series.post([12.5], first=1)
    forecast = series.forecast(3)
    assert forecast["quantiles"]["0.1"][0] < 12.5 < forecast["quantiles"]["0.9"][0] < 30
    assert forecast["drift"]["status"] == "warming"
    assert "only 2 values" in forecast["notes"][0]


def test_null_is_a_missing_value_that_still_moves_the_origin(series):
    series.post([*VALUES[:100], None, float("nan")])
    assert series.forecast(1)["t"] == ["2025-01-05T06:00:00Z"]
    assert series.history()["y"][-2:] == [None, None]


def test_a_series_of_nulls_says_so(series):
    series.post([None] * 5)
    assert "only nulls" in series.forecast(status=409)["detail"]


def test_drift_shows_chi_and_a_change(series):
    rng, values = np.random.default_rng(2), [0.0]
    for coefficient in [0.8] * 600 + [-0.95] * 30:
        values.append(coefficient * values[-1] + rng.standard_normal())
    first = (int(time.time()) - START) // HOUR - len(values)
    series.post(values[:600], first=first)
    assert series.drift()["status"] == "stale"
    assert series.drift()["change_probability"] < 0.2
    series.post(values[600:], first=first + 600)
    drift = series.drift()
    assert drift["status"] == "drifting"
    assert drift["change_probability"] > 0.8
    assert sum(drift["chi"][name]["mean"] for name in ("last_innovation", "last_deviation", "expected_move")) < -0.5


def test_reading_changes_nothing(series):
    version = series.post(VALUES)["version"]
    assert series.forecast() == series.forecast()
    assert series.drift()["version"] == series.summary()["version"] == version


def test_settings_are_merged_and_shown_with_what_was_inferred(series):
    series.configure(timezone="europe/berlin")
    series.post(VALUES)
    assert [series.summary()[name] for name in ("freq", "timezone", "cycles")] == ["h", "Europe/Berlin", [24, 168]]
    changed = series.configure(cycles=[])
    assert changed["declared"] == {"timezone": "Europe/Berlin", "cycles": []}
    assert "replayed" in changed["notes"][0]
    assert series.configure(cycles=None)["cycles"] == [24, 168]


def test_settings_given_later_equal_settings_given_first(new_series):
    early, late = new_series(cycles=[12]), new_series()
    for series in (early, late):
        series.post(VALUES)
    late.configure(cycles=[12])
    assert_same_forecast(early.forecast(), late.forecast())


def test_a_deleted_series_is_gone_and_its_versions_never_return(series):
    version = series.post(VALUES)["version"]
    series.call("DELETE")
    for method, path in [("GET", ""), ("GET", "/forecast"), ("GET", "/drift"), ("DELETE", "")]:
        assert "no series" in series.call(method, path, 404)["detail"]
    assert series.post(VALUES[:50], first=500)["version"] > version
    assert series.summary()["steps"] == 50


@pytest.mark.parametrize(
    "series_id", ["a/b/forecast", "{x}y}{", "ünï cödé 100%", "00777", "<b>&?#", "x" * MAX_ID_LENGTH]
)
def test_any_text_is_an_id(client, series_id):
    series = Remote(client, series_id)
    series.post(VALUES[:10])
    assert series.summary()["id"] == series_id
    assert [each["id"] for each in client.get("/v1/series", params={"prefix": series_id}).json()["series"]] == [
        series_id
    ]


def test_listing_pages_through_a_prefix(client):
    ids = [f"paged.{i:03}" for i in range(25)]
    client.post("/v1/observations", json={"id": [*ids, "pagee"], "t": [START] * 26, "y": [1] * 26}).raise_for_status()
    client.delete("/v1/series/paged.007").raise_for_status()
    found, query = [], {"prefix": "paged.", "limit": 10}
    for _ in range(3):
        page = client.get("/v1/series", params=query).json()
        found += [each["id"] for each in page["series"]]
        query["cursor"] = page["cursor"]
    assert found == ids[:7] + ids[8:]
    assert query["cursor"] is None


def test_batch_calls_equal_single_ones(client, new_series):
    one, two, alone = new_series(), new_series(), new_series()
    times = (START + HOUR * np.arange(240)).tolist()
    body = {
        "id": [one.id, two.id] * 240,
        "t": np.repeat(times, 2).tolist(),
        "y": np.c_[VALUES, -VALUES].ravel().tolist(),
    }
    body["y"][5] = "broken"
    receipt = client.post("/v1/observations", json=body).json()
    assert counts(receipt) == (479, 0, 0, 1)
    assert receipt["rejected"][0]["index"] == 5
    alone.post(VALUES)
    answer = client.post("/v1/forecasts", json={"ids": [one.id, two.id, "nobody"], "horizon": 6}).json()
    assert_same_forecast(answer["forecasts"][one.id], alone.forecast(6))
    assert max(answer["forecasts"][two.id]["mean"]) < 0
    assert list(answer["errors"]) == ["nobody"]


def test_a_csv_body_equals_json(client, new_series):
    by_csv, by_json = new_series(), new_series()
    lines = [f"{START + HOUR * i},{value!r}" for i, value in enumerate(VALUES.tolist())]
    response = client.post(
        f"{by_csv.url}/observations", content="\n".join(["t,y", *lines]), headers={"content-type": "text/csv"}
    )
    assert counts(response.json()) == (240, 0, 0, 0)
    by_json.post(VALUES)
    assert by_csv.history()["y"] == by_json.history()["y"]


def test_concurrent_writers_with_retries_are_applied_once(new_series):
    busy, quiet = new_series(), new_series()
    with ThreadPoolExecutor(16) as pool:
        receipts = list(pool.map(lambda i: busy.post([VALUES[i]], first=i), np.repeat(np.arange(240), 2).tolist()))
    assert np.sum([counts(receipt) for receipt in receipts], axis=0).tolist() == [240, 240, 0, 0]
    quiet.post(VALUES)
    assert_same_forecast(busy.forecast(), quiet.forecast())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"t": "yesterday", "y": 1}, "not ISO 8601"),
        ({"t": 1e18, "y": 1}, "outside the years"),
        ({"t": True, "y": 1}, "t is True"),
        ({"y": 1}, "t is missing"),
        ({"t": START}, "y is missing"),
        ({"t": START, "y": "12"}, "give a number"),
        ({"t": START, "y": True}, "give a number"),
        ({"t": START, "y": float("inf")}, "finite"),
        ({"t": START, "y": 10**400}, "finite"),
        ({"t": START, "y": 1, "value": 2}, "'value' is not a field"),
        ({"t": START, "y": 1, "x": [1]}, "x is [1]"),
        ([START, 1], "give an object"),
    ],
)
def test_a_bad_row_is_reported_and_costs_no_other(series, row, cause):
    assert cause in series.post_rows([row], status=422)["detail"]
    series.summary(status=404)
    receipt = series.post_rows([{"t": START + HOUR, "y": 1}, row, {"t": START + 2 * HOUR, "y": 2}])
    assert counts(receipt) == (2, 0, 0, 1)
    assert receipt["rejected"][0]["index"] == 1
    assert cause in receipt["rejected"][0]["reason"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "{}/observations", b"{not json", 400, "not JSON"),
        ("POST", "{}/observations", b"[" * 100_000, 400, "not JSON"),
        ("POST", "{}/observations", b"\xff\xfe", 400, "not JSON"),
        ("POST", "{}/observations", b"[]", 422, "list under observations"),
        ("POST", "{}/observations", b'{"observations": []}', 422, "no observations"),
        ("GET", "{}/forecast?horizon=0", None, 422, "1 to 4096"),
        ("GET", "{}/forecast?horizon=4097", None, 422, "1 to 4096"),
        ("GET", "{}/forecast?horizon=soon", None, 422, "not a length of time"),
        ("GET", "{}/forecast?quantiles=0.5,1", None, 422, "less than 1"),
        ("GET", "{}/forecast?quantiles=nan", None, 422, "quantiles"),
        ("GET", "{}/forecast?horizn=3", None, 422, "'horizn' is not an option"),
        ("POST", "{}/forecast", b'{"future": {"temp": [1]}}', 422, "no covariate 'temp'"),
        ("PUT", "{}", b'{"freq": "fortnightly"}', 422, "freq"),
        ("PUT", "{}", b'{"timezone": "Mars/Olympus"}', 422, "not a time zone"),
        ("PUT", "{}", b'{"cycles": [1]}', 422, "cycles"),
        ("PUT", "{}", b'{"kind": "sales"}', 422, "'gauge'"),
        ("PUT", "{}", b'{"model": "../default"}', 409, "no model"),
        ("PUT", "{}", b'{"colour": "red"}', 422, "not a setting"),
        ("POST", "/v1/observations", b'{"id": ["a"], "t": [1, 2], "y": [1]}', 422, "t has 2 values"),
        ("POST", "/v1/forecasts", b'{"ids": []}', 422, "ids"),
        ("GET", "/v1/series?limit=0", None, 422, "limit"),
        ("GET", "/v1/series/%ff", None, 422, "UTF-8"),
        ("GET", "/v1/series/a%00b", None, 422, "control character"),
        ("GET", "/v1/series/a/b/forecast", None, 404, "%2F"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause_and_changes_nothing(client, series, method, path, body, status, cause):
    series.post(VALUES[:40])
    before = series.summary()
    response = client.request(method, path.format(series.url), content=body)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert series.summary() == before


def test_an_oversized_body_is_refused(client, series):
    chunks = (b" " * 2**20 for _ in range(MAX_BODY_BYTES // 2**20 + 1))
    response = client.post(f"{series.url}/observations", content=chunks)
    assert response.status_code == 413


def test_metrics_count_requests_observations_and_latency(client, series):
    def read():
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
        route = "/v1/series/{id}/observations"
        wanted = [
            ("motecast_requests_total", route, "200", "POST"),
            ("motecast_request_duration_seconds_count", route, "POST"),
            ("motecast_observations_total", "accepted"),
            ("motecast_observations_total", "duplicate"),
        ]
        return np.array([samples.get(key, 0) for key in wanted])

    before = read()
    series.post(VALUES[:30])
    series.post(VALUES[:7])
    assert (read() - before).tolist() == [2, 2, 30, 7]
    assert f"/v1/series/{series.id}" not in client.get("/metrics").text


def test_the_operational_calls_answer(client):
    for path in ("/healthz", "/readyz", "/docs", "/"):
        assert client.get(path, follow_redirects=True).status_code == 200
    forecast = client.get("/openapi.json").json()["paths"]["/v1/series/{id}/forecast"]["get"]
    assert {"id", "horizon", "quantiles"} <= {parameter["name"] for parameter in forecast["parameters"]}
