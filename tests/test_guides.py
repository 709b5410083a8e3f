"""The commands in the manual, run as they are written."""

import io
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.servers import MOTECAST
from examples.make import DAILY_SALES
from tests.prometheus import needs_prometheus, prometheus_server
from tests.support import DAY, Remote, eventually

ROOT = Path(__file__).parents[1]


class Reader:
    """Follows a page, with the test's servers in place of the usual ports."""

    def __init__(self, server, folder):
        self.folder, self.ports = folder, {"localhost:8000": f"127.0.0.1:{server.port}"}
        self.environment = os.environ | {"MOTECAST_URL": server.url, "no_proxy": "*"}
        (folder / "examples").symlink_to(ROOT / "examples")

    def blocks(self, page, language):
        text = (ROOT / page).read_text()
        for usual, actual in self.ports.items():
            text = text.replace(usual, actual)
        return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, page, blocks=slice(None)):
        """The output of each block. An answer from curl ends its line."""
        prelude = 'set -e; curl() { command curl --fail-with-body "$@"; echo; }\n'
        return [
            self.run("bash", "-c", prelude + block.replace("./run", MOTECAST))
            for block in self.blocks(page, "sh")[blocks]
        ]


@pytest.fixture
def reader(server, tmp_path):
    return Reader(server, tmp_path)


def answers_in(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def test_the_readme(reader):
    posted, offline = reader.follow("README.md", slice(1, 3))
    assert answers_in(posted)[1]["t"][0] == "2026-03-01T13:00:00Z"
    assert "seasonal naive" in offline


def test_order_quantities(reader):
    offline, imported, _ = reader.follow("docs/guides/orders.md")
    orders = pd.read_csv(io.StringIO(offline), dtype={"unique_id": str}).set_index("unique_id")
    rng = np.random.default_rng(0)
    for item, rate in DAILY_SALES.items():
        receipts = rng.poisson(8 * rate, 20_000)
        week = receipts + rng.binomial(receipts, 0.25)
        assert orders.loc[item, "0.9"] == pytest.approx(np.quantile(week, 0.9), abs=week.std())
    assert "Nothing was sent" in imported
    assert answers_in(imported)[0]["quantiles"]["0.9"][0] == pytest.approx(orders.loc["00123", "0.9"], abs=1)


def test_electricity_load(reader):
    backtest, imported = reader.follow("docs/guides/electricity.md")
    monday = pd.read_csv(reader.folder / "load.csv")[:96]
    assert monday["ds"][monday["mean"].idxmax()] in [f"2026-11-02 {t}:00+01:00" for t in ("08:45", "09:00", "09:15")]
    assert float(re.search(r"the loss is ([0-9.]+)", backtest)[1]) < 0.5
    assert "3,364 accepted" in imported
    total, breach = answers_in(imported)
    assert total["quantiles"]["0.5"][0] == pytest.approx(
        96 * 3 + 4 * (9 * np.sqrt(2 * np.pi) + 5 * np.sqrt(14 * np.pi)), rel=0.06
    )
    assert breach["probability"] > 0.8


@needs_prometheus
def test_capacity(reader, client, tmp_path):
    page, now, rng = "docs/guides/capacity.md", int(time.time()), np.random.default_rng(0)
    disk = 'node_filesystem_avail_bytes{instance="db1",mountpoint="/"}'
    # 30 GB are free, and 5 go each day.
    past = {disk: [(now - ago, 30e9 + 5e9 * ago / DAY + rng.normal(0, 1e8)) for ago in range(15 * DAY, 0, -120)]}
    (tmp_path / "rules.yml").write_text(
        json.dumps(
            {
                "groups": [
                    {
                        "name": "disk",
                        "interval": "1s",
                        "rules": [
                            {
                                "record": "node_filesystem_avail_bytes",
                                "expr": "vector(30e9)",
                                "labels": {"instance": "db1", "mountpoint": "/"},
                            }
                        ],
                    }
                ]
            }
        )
    )
    with prometheus_server(tmp_path, reader.blocks(page, "yaml")[0] + "rule_files: [rules.yml]\n", past) as prometheus:
        reader.ports["localhost:9090"] = f"127.0.0.1:{prometheus.port}"
        imported, asked = reader.follow(page)
        series = Remote(client, disk)
        eventually(lambda: series.history()["y"][-1] == 30e9, 60)
    assert "1 series" in imported
    assert series.summary()["steps"] == pytest.approx(14 * 288, abs=2)
    breach = answers_in(asked)[1]
    assert breach["probability"] > 0.95
    assert (pd.Timestamp(breach["likely_time"]).timestamp() - now) / DAY == pytest.approx(6, abs=0.5)


def test_covariates_and_targets(reader):
    imported, planned, several = reader.follow("docs/covariates.md")
    chi = answers_in(imported)[0]["chi"]
    assert (chi["promo"]["mean"], chi["temp"]["mean"]) == (pytest.approx(30, abs=3), pytest.approx(2, abs=0.3))
    what_if = answers_in(planned)[0]["mean"]
    assert what_if[1] - what_if[0] == pytest.approx(30, abs=6)
    assert list(answers_in(several)[1]["targets"]) == ["north", "south"]


def test_the_client(reader):
    assert reader.run(sys.executable, "-c", reader.blocks("docs/client.md", "python")[0]).startswith("300 ")
