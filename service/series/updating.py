"""Carrying plans out: one batched model call for all the series that change."""

import math
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from motecast.models.drift.monitored import Monitored
from motecast.models.forecaster import Batch, Observations, Shape, State
from motecast.service.series.delivery import Receipt
from motecast.service.series.planning import Plan, Stage
from motecast.service.series.record import Log, Progress, Series
from motecast.service.series.rows import Rows


class Commit(NamedTuple):
    """One atomic write."""

    before: Series
    after: Series
    appended: Rows
    log: Log | None  # replaces the whole log


class _Ran(NamedTuple):
    """The state after a stage. Its part of the lists, which a batch shares, is from `start` to `stop`."""

    state: State
    steps: list[int]
    scores: list[float]  # the highest anomaly score among the targets
    start: int
    stop: int


def _run_alike(advance: Callable[[Shape, Batch], None], states: list[State], stages: list[Stage]) -> list[_Ran]:
    blocks = {id(stage.observations): stage.observations for stage in stages}
    offsets = dict(zip(blocks, accumulate((len(each.steps) for each in blocks.values()), initial=0), strict=False))
    spans = [(stage.start + (at := offsets[id(stage.observations)]), stage.stop + at) for stage in stages]
    joined = Observations._make(
        np.ascontiguousarray(np.concatenate(each)) for each in zip(*blocks.values(), strict=True)
    )
    batch = Batch.of([state.buffer for state in states], np.zeros(len(states), np.int64), joined)
    batch.spans[:] = spans
    advance(shape := states[0].shape, batch)
    steps, scores = joined.steps.tolist(), batch.surprises.max(axis=1).tolist()
    # A row would keep the whole batch alive for as long as its series is cached.
    return [_Ran(State(shape, batch.buffers[i].copy()), steps, scores, *span) for i, span in enumerate(spans)]


def _run(runs: dict[int, tuple[Monitored, State, Stage]], *, is_snapshot: bool = False) -> dict[int, _Ran]:
    alike, results = defaultdict[tuple[Monitored, Shape], list[int]](list), dict[int, _Ran]()
    for index, (model, state, stage) in runs.items():
        if stage.start < stage.stop:
            alike[model, state.shape].append(index)
        else:  # events that leave their step open
            results[index] = _Ran(state, [], [], 0, 0)
    for (model, _), indices in alike.items():
        advance = model.advance_without_trials if is_snapshot else model.advance
        ran = _run_alike(advance, [runs[i][1] for i in indices], [runs[i][2] for i in indices])
        results.update(zip(indices, ran, strict=True))
    return results


def carry_out(plans: Sequence[Plan], now: int) -> list[Commit]:
    """The commit for each plan. Fills in the receipts, which hold only once it is stored."""
    snapshots = _run(
        {
            i: (plan.model, plan.snapshot_stage.state, plan.snapshot_stage)
            for i, plan in enumerate(plans)
            if plan.model and plan.snapshot_stage and plan.snapshot_stage.state
        },
        is_snapshot=True,
    )
    heads = _run(
        {
            i: (plan.model, plan.stage.state or snapshots[i].state, plan.stage)
            for i, plan in enumerate(plans)
            if plan.model and plan.stage
        }
    )
    tokens = np.frombuffer(os.urandom(8 * len(plans)), "V8").tolist()
    return [_commit_of(plan, snapshots.get(i), heads.get(i), tokens[i], now) for i, plan in enumerate(plans)]


def _commit_of(plan: Plan, snapshot: _Ran | None, head: _Ran | None, token: bytes, now: int) -> Commit:
    after, log = plan.before, plan.log
    if log and snapshot and plan.snapshot_stage:
        log = Log(log.rows, Progress(plan.snapshot_stage.carry, snapshot.state))
    if plan.is_change:
        progress = Progress(plan.stage.carry, head.state) if head and plan.stage else None
        # The clock keeps versions growing even if the series is deleted and made again.
        version = max(after.version + 1, now)
        score = _score_at(plan, head, plan.tally.newest_stamp)
        after = Series(after.id, plan.definition, plan.tally, progress, score, version, token)
    for receipt in plan.outcomes:
        if isinstance(receipt, Receipt):
            receipt.version = after.version or None
            if receipt.newest_stamp is not None:
                is_newest = receipt.newest_stamp == after.tally.newest_stamp
                score = after.anomaly_score if is_newest else _score_at(plan, head, receipt.newest_stamp)
                receipt.anomaly_score = None if math.isnan(score) else score
    return Commit(plan.before, after, plan.appended, log)


def _score_at(plan: Plan, head: _Ran | None, stamp: int) -> float:
    """The anomaly score at a stamp; NaN if the model has not just seen its step."""
    if head is None or head.start == head.stop:
        return plan.before.anomaly_score if stamp == plan.before.tally.newest_stamp else np.nan
    is_newest = stamp == plan.tally.newest_stamp
    step = plan.tally.newest_step if is_newest else plan.definition.steps_of(np.array([stamp])).item()
    index = bisect_left(head.steps, step, head.start, head.stop)
    return round(head.scores[index], 4) if index < head.stop and head.steps[index] == step else np.nan
