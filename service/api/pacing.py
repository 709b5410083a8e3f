"""Handing one request's many changes to the engine in turns, so that live updates get theirs between."""

import time
from collections.abc import Sequence

from motecast.service.engine.engine import Engine
from motecast.service.series.planning import Change, Outcome
from motecast.service.store.link import available

_TURN_SECONDS = 0.05
_FIRST, _FEWEST = 128, 16  # changes in a turn


async def change_in_turns(engine: Engine, changes: Sequence[tuple[str, Change]]) -> list[Outcome]:
    """Turns are sized by the clock, since making a series costs ten times as much as adding to one."""
    outcomes, count = list[Outcome](), _FIRST
    while turn := changes[len(outcomes) : len(outcomes) + count]:
        started = time.perf_counter()
        outcomes += available(await engine.change_many(turn))
        count = max(int(count * _TURN_SECONDS / (time.perf_counter() - started)), _FEWEST)
    return outcomes
