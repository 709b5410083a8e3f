import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest

from bench.servers import MOTECAST, free_port
from motecast.client import Client
from motecast.service.importing import frames
from motecast.service.importing.sources import Importer
from motecast.service.prometheus import range_query
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions
from tests.prometheus import needs_prometheus, prometheus_server
from tests.support import START, Remote, assert_same_forecast, daily_cycle, motecast


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def importer(server):
    with Client(server.url, trust_env=False) as connected:
        yield lambda **settings: Importer(connected, server.url, Settings(**settings), None, is_dry=False)


def test_a_long_file_in_reverse_goes_oldest_first_in_parts(importer, client, series, name, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "ROWS_PER_FRAME", 700)
    values = daily_cycle(4000, np.random.default_rng(0))
    table = pd.DataFrame({"ds": pd.date_range("2025-01-01", periods=4000, freq="h"), name: values})
    table[::-1].to_csv(tmp_path / "history.csv", index=False)
    importer().from_file(tmp_path / "history.csv", TableOptions())
    series.post(values)
    assert Remote(client, name).summary()["steps"] == 4000
    assert_same_forecast(Remote(client, name).forecast(), series.forecast())


def test_an_imported_event_is_known_again_when_it_is_posted(importer, client, name, tmp_path):
    (tmp_path / "till.csv").write_text(f"unique_id,ds,y,receipt\n{name},2025-01-01,2,A-1\n{name},2025-01-01,3,17\n")
    importer(freq="D", aggregate="sum").from_file(tmp_path / "till.csv", TableOptions(event_id_column="receipt"))
    rows = [{"t": START, "y": 2, "event_id": "A-1"}, {"t": START, "y": 3, "event_id": 17}]
    assert Remote(client, name).post_rows(rows)["duplicates"] == 2


def test_sparse_sales_ask_what_a_gap_means_but_only_once(server, client, name, tmp_path):
    days = np.sort(np.random.default_rng(0).choice(100, 10, replace=False))
    pd.DataFrame({"ds": pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"), name: 4}).to_csv(
        tmp_path / "a.csv", index=False
    )
    command = ["import", tmp_path / "a.csv", "--url", server.url]
    assert "--gaps zero if no row means no sale" in motecast(*command, status=1).stderr
    preview = motecast(*command, "--gaps", "zero", "--dry-run").stdout
    assert f"{name}: 10 rows" in preview
    assert "step D" in preview
    Remote(client, name).summary(status=404)
    assert "10 accepted" in motecast(*command, "--gaps", "zero").stdout
    assert "10 duplicates" in motecast(*command).stdout


def test_rejected_rows_are_reported_by_line(server, name, tmp_path):
    (tmp_path / "a.csv").write_text(f"ds,{name}\n2026-03-29 00:30,1\n2026-03-29 01:30,2\n2026-03-29 02:30,3\n")
    done = motecast("import", tmp_path / "a.csv", "--url", server.url, "--timezone", "Europe/Berlin")
    assert "Rejected 1 row, the first on line 4: the clocks in Europe/Berlin skip" in done.stderr
    assert "2 accepted, 0 duplicates, 0 corrected, 1 rejected" in done.stdout


def test_faults_end_in_a_message(server, tmp_path):
    assert "either a FILE" in motecast("import", status=1).stderr
    query = ["--query", "up", "--url", server.url]
    assert (
        "cannot reach Prometheus"
        in motecast("import", "--prometheus", f"http://127.0.0.1:{free_port()}", *query, status=1).stderr
    )
    assert "not as Prometheus does" in motecast("import", "--prometheus", server.url, *query, status=1).stderr


@needs_prometheus
def test_a_range_query_is_paged_and_keeps_the_live_step(importer, client, name, tmp_path, monkeypatch):
    monkeypatch.setattr(range_query, "STEPS_PER_PAGE", 70)
    metric, start = f"m{name}_total", int(pd.Timestamp.now("UTC").floor("D").timestamp()) - 86_400
    series = Remote(client, f'{metric}{{job="a"}}')
    series.configure(freq="min", aggregate="mean", kind="counter")
    with prometheus_server(tmp_path, {}, {series.id: [(start + 15 * i, 30 * i) for i in range(1300)]}) as prometheus:
        importer().from_query(prometheus.url, metric, str(start), str(start + 300 * 60))
        with pytest.raises(ValueError, match="refused the query"):
            importer().from_query(prometheus.url, "sum(", "1h", None)
        with pytest.raises(ValueError, match="matches nothing"):
            importer().from_query(prometheus.url, "absent_metric", "1h", None)
    assert series.history()["y"] == [120 * minute + 60 for minute in range(300)]
    assert series.bands(3) == pytest.approx(120, rel=0.01)


def test_import_loads_neither_torch_nor_numba(server, name, tmp_path):
    (tmp_path / "a.csv").write_text(f"ds,{name}\n2025-01-01,1\n2025-01-02,2\n2025-01-03,4\n")
    command = [sys.executable, "-X", "importtime", MOTECAST, "import", tmp_path / "a.csv", "--url", server.url]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "3 accepted" in done.stdout
    assert loaded & {"torch", "numba", "pandas"} == {"pandas"}
