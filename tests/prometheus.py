"""A real Prometheus on a free port."""

import json
import shutil
import subprocess

import pytest

from bench.servers import Process, free_port

needs_prometheus = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs prometheus and promtool on PATH")


def prometheus_server(folder, configuration, past=None):
    """`past` maps a series, as Prometheus writes it, to its (seconds, value) samples."""
    port, data = free_port(), folder / "prometheus-data"
    (folder / "prometheus.yml").write_text(
        configuration if isinstance(configuration, str) else json.dumps(configuration)
    )
    if past:
        lines = [f"{name} {value} {seconds}" for name, samples in past.items() for seconds, value in samples]
        (folder / "past.txt").write_text("\n".join([*lines, "# EOF\n"]))
        backfill = [
            "promtool",
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            "--max-block-duration=2000h",
            folder / "past.txt",
            data,
        ]
        subprocess.run(backfill, check=True, capture_output=True)
    options = {"config.file": folder / "prometheus.yml", "storage.tsdb.path": data, "storage.tsdb.retention.time": "1y"}
    command = ["prometheus", f"--web.listen-address=127.0.0.1:{port}", *(f"--{k}={v}" for k, v in options.items())]
    return Process(command, port, "/-/ready")
