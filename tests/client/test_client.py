import subprocess
import sys
import uuid
from decimal import Decimal

import httpx
import numpy as np
import pandas as pd
import pytest

from bench.servers import free_port
from motecast.client import Client, RequestError, UnavailableError, uploads
from tests.support import Remote, daily_cycle, quantiles_of

HOURS = pd.date_range("2025-01-01", periods=300, freq="h", tz="UTC")
VALUES = daily_cycle(300, np.random.default_rng(0))


@pytest.fixture
def motecast(server):
    with Client(server.url, trust_env=False) as connected:
        yield connected


@pytest.fixture
def name():
    return f"../{uuid.uuid4().hex}"


class Unreliable(httpx.HTTPTransport):
    """Of every three requests, one is turned away and one loses its answer after it has been carried out."""

    requests = 0

    def handle_request(self, request):
        self.requests += 1
        if self.requests % 3 == 1:
            return httpx.Response(503, headers={"retry-after": "0"})
        response = super().handle_request(request)
        if self.requests % 3 == 2:
            response.close()
            raise httpx.ReadError("the connection was cut")
        return response


def test_frames_in_and_out_equal_the_http_calls(motecast, name, series):
    frame = pd.concat(pd.DataFrame({"unique_id": f"{name}{i}", "ds": HOURS, "y": VALUES + i}) for i in range(3))
    assert motecast.observe(frame.sample(frac=1, random_state=0)).accepted == 900
    series.post(VALUES)
    forecasts = motecast.forecast([f"{name}{i}" for i in range(3)], "6h")
    assert forecasts["unique_id"].tolist() == [f"{name}{i}" for i in range(3) for _ in range(6)]
    assert forecasts["ds"][:6].tolist() == [HOURS[-1] + pd.Timedelta(hours=h) for h in range(1, 7)]
    assert forecasts.loc[:5, "0.1":"0.9"].to_numpy() == pytest.approx(quantiles_of(series.forecast(6)).T, abs=0.01)

    first = f"{name}0"
    paths = motecast.paths(first, 6)
    assert paths.mean(axis=1).tolist() == pytest.approx(forecasts["mean"][:6].tolist(), abs=0.01)
    assert motecast.forecast(first, 6, total=True, quantiles=[0.5])["0.5"].item() == pytest.approx(
        paths.sum().median(), abs=0.5
    )
    assert motecast.breach(first, 6, above=115)["probability"] == (paths >= 115).any().mean()
    assert motecast.history(first)["y"].tolist() == VALUES.tolist()
    assert motecast.series(name)["steps"].tolist() == [300] * 3
    assert "bias" in motecast.drift(first)["chi"]


def test_covariates_targets_and_plans(motecast, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ds": HOURS, "promo": rng.random(300) < 0.2, "sky": rng.choice(["sun", "rain", None], 300)})
    frame["a"], frame["b"] = VALUES + 30 * frame["promo"], pd.array([None, *range(299)], "Int64")
    motecast.observe(frame, name, targets=["a", "b"])
    assert motecast.describe(name)["covariates"] == ["promo", "sky"]
    with_promo, without = (motecast.forecast(name, 2, future={"promo": on, "sky": ["sun"] * 2}) for on in (True, False))
    assert with_promo["unique_id"].unique().tolist() == [f"{name}/a", f"{name}/b", name]
    assert (with_promo["mean"] - without["mean"])[:2].tolist() == pytest.approx([30, 30], abs=3)
    motecast.plan(name, pd.DataFrame({"ds": with_promo["ds"][:2], "promo": True, "sky": "sun"}))
    pd.testing.assert_frame_equal(motecast.forecast(name, 2), with_promo)
    with pytest.raises(ValueError, match="where the forecast has"):
        motecast.forecast(name, 2, future=frame[["ds", "promo"]])
    assert motecast.paths(name, 2, count=5)["b"].shape == (2, 5)


def test_local_times_keep_both_passes_of_a_repeated_hour(motecast, name):
    index = pd.date_range("2026-10-24 22:00", periods=40, freq="15min", tz="Europe/Berlin")
    motecast.observe(
        pd.Series(VALUES[:40], index.tz_localize(None), name=name)[::-1], settings={"timezone": "Europe/Berlin"}
    )
    history = motecast.history(name)
    assert (history["ds"].tolist(), history["y"].tolist()) == (index.tolist(), VALUES[:40].tolist())


def test_a_split_upload_survives_outages_and_is_applied_once(server, client, name, monkeypatch):
    monkeypatch.setattr(uploads, "CELLS_PER_REQUEST", 3 * 220)
    monkeypatch.setattr("time.sleep", lambda _: None)
    # Seven events at each stamp, so that a cut by size alone would fall among them.
    events, parts = pd.DataFrame({"unique_id": name, "ds": HOURS[:100].repeat(7), "y": 1}), []
    with Client(server.url, transport=Unreliable()) as motecast:
        receipt = motecast.observe(events, settings={"aggregate": "sum"}, progress=parts.append)
        assert (receipt.accepted + receipt.duplicates, receipt.corrected, len(parts)) == (700, 0, 4)
        assert Remote(client, name).history()["y"] == [7] * 100
        motecast.delete(name)
    Remote(client, name).summary(status=404)


def test_bad_rows_are_reported_by_their_labels(motecast, name):
    frame = pd.DataFrame(
        {"ds": ["2025-01-02", "soon", "2025-01-01"], "y": [1, 2, np.inf]}, index=["good", "time", "value"]
    )
    receipt = motecast.observe(frame, name)
    assert (receipt.accepted, sorted(label for label, _ in receipt.rejected)) == (1, ["time", "value"])
    with pytest.warns(UserWarning, match="every row was rejected"):
        assert len(motecast.observe(frame[1:], name).rejected) == 2


def test_failures_name_their_cause(motecast, name):
    with pytest.raises(RequestError, match="no series") as refused:
        motecast.forecast(name)
    assert refused.value.status == 404
    with pytest.raises(RequestError, match="no series"):
        motecast.forecast([name])
    with pytest.raises(ValueError, match="needs the columns ds"):
        motecast.observe(pd.DataFrame({"y": [1]}), name)
    with (
        Client(f"http://user:secret@127.0.0.1:{free_port()}", retries=1) as nowhere,
        pytest.raises(UnavailableError) as away,
    ):
        nowhere.describe(name)
    assert "secret" not in str(away.value)


def test_the_client_loads_neither_torch_nor_numba():
    script = "import sys, motecast.client; print({'torch', 'numba', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_new_series_takes_the_frames_zone_and_any_numbers(motecast, name):
    days = pd.date_range("2026-03-01", periods=41, tz="Europe/Berlin")
    motecast.observe(pd.DataFrame({"sold": [Decimal(17)] * 40}, days[:-1]), name)
    assert motecast.forecast(name, 1).loc[0, ["ds", "0.5"]].tolist() == [days[-1], 17]
    motecast.observe(pd.Series([17], days[-1:].tz_convert("Asia/Tokyo")), name)
    assert motecast.describe(name)["timezone"] == "Europe/Berlin"
