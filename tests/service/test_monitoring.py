"""The alert rules and the Grafana dashboard in deploy/, on a real Prometheus."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from bench.servers import motecast_server
from tests.prometheus import needs_prometheus, prometheus_server
from tests.service.test_fleet import SHIFTED, rows_of
from tests.support import Remote, eventually

pytestmark = needs_prometheus

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus" / "alerts.yml"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "motecast.json").read_text())
DRIFTING = "shifted"
KEYS = {"MOTECAST_API_KEY": "a-key-that-may-write", "MOTECAST_READ_KEY": "a-key-that-only-reads"}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It scrapes the demo with the read key, and one more series that has shifted past its threshold."""
    folder = tmp_path_factory.mktemp("monitoring")
    with motecast_server("--demo", "--data-dir", folder / "data", environment=KEYS) as server:
        shifted = Remote(server.client, DRIFTING)
        shifted.configure(alert_above=105)
        shifted.post_rows(rows_of(SHIFTED))
        (folder / "motecast_read_key").write_text(KEYS["MOTECAST_READ_KEY"])
        configuration = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
        here = {"15s": "1s", "alerts.yml": RULES, "/run/secrets": folder, "motecast:8000": f"127.0.0.1:{server.port}"}
        for shipped, local in here.items():
            assert shipped in configuration
            configuration = configuration.replace(shipped, str(local))
        with prometheus_server(folder, configuration) as running:
            yield running.client


def values_of(prometheus, query):
    response = prometheus.get("/api/v1/query", params={"query": query})
    assert response.status_code == 200, response.text
    return [value for each in response.json()["data"]["result"] if (value := each["value"][1]) != "NaN"]


def test_promtool_passes_the_tests_of_the_rules():
    command = ["promtool", "test", "rules", "alerts.test.yml"]
    done = subprocess.run(command, cwd=RULES.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_query_of_the_dashboard_returns_data(prometheus):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    (variable,) = DASHBOARD["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    eventually(lambda: values_of(prometheus, "count_over_time(motecast_requests_total{route='/metrics'}[1m]) > 1"), 30)
    assert DRIFTING in prometheus.get(f"/api/v1/label/{label}/values", params={"match[]": metric}).json()["data"]
    filled = [query.replace("$__rate_interval", "1m").replace("$series", DRIFTING) for query in queries]
    assert filled
    assert [query for query in filled if not values_of(prometheus, query)] == []


def test_the_rules_read_metrics_that_exist_and_notice_the_demos_troubles(prometheus):
    for alert in ("MotecastBreachLikely", "MotecastSeriesDrifting", "MotecastFeedsStale"):
        eventually(lambda alert=alert: values_of(prometheus, f'ALERTS{{alertname="{alert}"}}'), 30)
    assert [name for name in re.findall(r"motecast_\w+", RULES.read_text()) if not values_of(prometheus, name)] == []


def test_the_dashboard_uses_the_provisioned_data_source():
    (provisioned,) = re.findall(r"uid: (\S+)", (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text())
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"] if "targets" in panel} == {provisioned}
