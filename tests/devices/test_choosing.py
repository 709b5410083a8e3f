"""What each value of --device does."""

import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import typer

from bench.models import HOURLY, default_model
from motecast.models import routing
from motecast.models.forecaster import CPU_STEPS_PER_CALL, Future, Observations, Shape
from motecast.models.routing import Routed
from motecast.models.streaming.forecaster import StreamingForecaster
from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.cli.main import app, main
from motecast.service.series.answers import Forecast
from tests.devices.test_serving import answers_of, fleet_of, untrained, updates_and_paths
from tests.support import assert_same_forecast

STEPS = np.arange(24)
ONE_VALUE = Observations(STEPS[:1], STEPS[:1], np.ones((1, 1)), np.zeros((1, 0)))
FUTURE = Future(STEPS + 1, STEPS + 1, np.zeros((24, 0)))
NO_DELAY = (0.0, 0.0)


@pytest.fixture
def slowed(monkeypatch):
    """Makes a default model whose calls take longer, by seconds (for a call, for a series) that nobody waits for."""
    delays = []
    monkeypatch.setattr(routing, "time", SimpleNamespace(perf_counter=lambda: time.thread_time() + sum(delays)))
    monkeypatch.setattr(routing, "_MOST", 16)

    def make(updates, forecasts, steps_per_call=CPU_STEPS_PER_CALL):
        model = default_model()
        model.sizes, model.steps_per_call = [], steps_per_call

        def delayed(call, costs, size_of):
            def run(first, second):
                model.sizes.append(size_of(second))
                delays.append(costs[0] + costs[1] * size_of(second))
                return call(first, second)

            return run

        model.advance = delayed(model.advance, updates, lambda batch: len(batch.observed.steps))
        model.paths = delayed(model.paths, forecasts, len)
        return model

    return make


def calls_for(routed, work, series):
    """The sizes of the calls that the CPU and the GPU get."""
    state = routed.update([routed.start(Shape(HOURLY))], [ONE_VALUE])[0].state
    routed.on_cpu.sizes.clear()
    routed.on_gpu.sizes.clear()
    if work == "update":
        routed.update([routed.start(Shape(HOURLY))] * series, [ONE_VALUE] * series)
    else:
        assert len(routed.paths([state] * series, [FUTURE] * series)) == series
    return routed.on_cpu.sizes, routed.on_gpu.sizes


def test_updates_and_forecasts_each_cross_over_where_the_gpu_repays_its_delay(slowed):
    routed = Routed(slowed((0, 0.1), (0, 0.1)), slowed((3, 0), (1, 0), 10_000))
    assert calls_for(routed, "update", 25) == ([25], [])
    assert calls_for(routed, "update", 35) == ([], [35])
    assert calls_for(routed, "forecast", 8) == ([8], [])
    assert calls_for(routed, "forecast", 12) == ([], [12])
    assert routed.steps_per_call == 10_000


def test_a_gpu_that_never_catches_up_gets_nothing(slowed):
    routed = Routed(slowed(NO_DELAY, NO_DELAY), slowed((1, 0.1), (1, 0.1), 10_000))
    assert calls_for(routed, "update", 100) == ([100], [])
    assert calls_for(routed, "forecast", CPU_STEPS_PER_CALL // 24 + 4) == ([CPU_STEPS_PER_CALL // 24, 4], [])
    assert routed.steps_per_call == CPU_STEPS_PER_CALL


def test_a_gpu_that_is_always_faster_gets_everything(slowed):
    routed = Routed(slowed((1, 0), (1, 0)), slowed(NO_DELAY, NO_DELAY))
    assert calls_for(routed, "update", 1) == calls_for(routed, "forecast", 1) == ([], [1])


def test_auto_holds_both_devices_and_answers_alike(gpu, catalogue, monkeypatch):
    monkeypatch.setattr(routing, "_SECONDS", 0.0)
    auto = Catalogue.on("auto")
    routed = auto.get(DEFAULT).model
    assert (routed.on_cpu.device.type, routed.on_gpu.device.type) == ("cpu", "cuda")
    assert auto.get(DEFAULT).fingerprint == catalogue.get(DEFAULT).fingerprint
    routed.fewest_updated, routed.fewest_forecast = 0, np.inf  # so that the CPU reads what the GPU wrote
    assert_same_forecast(*(answers_of(fleet_of(each, "plain", 1), Forecast())[0] for each in (auto, catalogue)))
    trained = auto.build(untrained("mlp"))
    here, either = (updates_and_paths(model, 1)[1].cpu() for model in (trained.on_cpu, trained))
    assert torch.allclose(here, either, atol=0.01)


def test_a_named_device_gets_every_call(gpu):
    for name in ("cpu", "cuda"):
        model = Catalogue.on(name).get(DEFAULT).model
        assert (type(model), model.device.type) == (StreamingForecaster, name)


def test_auto_without_a_gpu_is_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert Catalogue.on("auto").get(DEFAULT).model.device.type == "cpu"


COMMANDS = [
    "serve",
    "forecast rows.csv --horizon 2",
    "backtest rows.csv --horizon 2",
    "drift rows.csv",
    "train rows.csv --encoder mlp --output made",
    "pretrain --method streaming --output made",
    "pretrain --method ts2vec --output made",
    "embed rows.csv",
    "classify rows.csv --labels labels.csv",
    "anomalies rows.csv",
]


def test_the_list_has_every_command_that_takes_a_device():
    commands = typer.main.get_command(app).commands
    taking = {name for name, command in commands.items() if any("--device" in each.opts for each in command.params)}
    assert taking == {command.split()[0] for command in COMMANDS}


@pytest.mark.parametrize("command", COMMANDS)
def test_cuda_without_a_gpu_is_a_clear_error(command, tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("motecast.service.server.start_logging", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("t,y\n" + "".join(f"{np.datetime64('2025-01-01') + i},{i % 7}\n" for i in range(300)))
    Path("labels.csv").write_text("id,label\ny,weekly\n")
    monkeypatch.setattr(sys, "argv", ["motecast", *command.split(), "--device", "cuda"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "--device cuda needs a GPU" in capsys.readouterr().err + caplog.text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.csv", "rows.csv"]


def test_the_model_benchmark_needs_nothing_of_the_service():
    hidden = "import sys; sys.modules.update(dict.fromkeys(['fastapi', 'pydantic', 'redis', 'motecast.service']))"
    script = f"{hidden}; import runpy; runpy.run_module('bench', run_name='__main__')"
    command, root = [sys.executable, "-c", script, "model", "abacus"], Path(__file__).parents[2]
    assert subprocess.run(command, cwd=root, capture_output=True, text=True).stderr.startswith(
        "usage: ./run bench model"
    )
