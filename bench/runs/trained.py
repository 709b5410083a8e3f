"""Trained DynaConF on real series, beside its static version and the default model.

One model is trained across each task's series, on the rows before the first test window. Arguments choose a
part: names of tasks, and of encoders.
"""

import time
from collections.abc import Iterator

from bench.models import default_model
from bench.report import print_table
from bench.suites import Task, by_arrays, tasks_of
from bench.training import dynamic_and_static, example_of
from motecast.models.training.dynaconf import Recipe
from motecast.models.windowed.encoders import ENCODERS

TASKS = ("walmart", "transformer_load")


def _rows(task: Task, encoders: list[str]) -> Iterator[list[object]]:
    default = task.score(by_arrays(default_model(), task))[0]
    examples = [example_of(column.to_numpy()[: task.starts[0]], task.cycles) for _, column in task.table.items()]
    for encoder in encoders:
        began = time.process_time()
        models = dynamic_and_static(examples, Recipe(encoder))
        seconds = f"{time.process_time() - began:.0f}"
        (dynamic, coverage), (static, _) = (task.score(by_arrays(model, task)) for model in models)
        yield [task.name, encoder, dynamic, static, default, dynamic / static, dynamic / default, coverage, seconds]


def main(*part: str) -> None:
    tasks = {task.name: task for task in tasks_of("suite")}
    if set(part) - set(tasks) - set(ENCODERS):
        raise SystemExit(f"The tasks are {', '.join(tasks)}, and the encoders {', '.join(ENCODERS)}.")
    names = [word for word in part if word in tasks] or TASKS
    encoders = [word for word in part if word in ENCODERS] or list(ENCODERS)
    header = ["Task", "Encoder", "DynaConF's loss", "Static", "Default", "÷ static", "÷ default", "80% coverage"]
    print_table([*header, "CPU seconds to train"], (row for name in names for row in _rows(tasks[name], encoders)))
