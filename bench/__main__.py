"""./run bench NAME [ARGS]: run one benchmark of bench/runs."""

import ast
import importlib
import sys
from pathlib import Path

import torch

modules = {path.stem: path for path in sorted(Path(__file__).with_name("runs").glob("[a-z]*.py"))}
if len(sys.argv) < 2 or sys.argv[1] not in modules:
    summaries = {name: str(ast.get_docstring(ast.parse(path.read_text()))) for name, path in modules.items()}
    listing = "".join(f"\n  {name:<12} {summary.splitlines()[0]}" for name, summary in summaries.items())
    raise SystemExit(f"usage: ./run bench NAME{listing}")
torch.set_num_threads(1)
importlib.import_module(f"bench.runs.{sys.argv[1]}").main(*sys.argv[2:])
