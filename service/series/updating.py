"""Carrying plans out: one batched model call for all the series that change."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motecast.models.forecaster import Forecaster, State, Updated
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


def _run(runs: dict[int, tuple[Forecaster, State, Stage]]) -> dict[int, Updated]:
    by_model = defaultdict[Forecaster, list[int]](list)
    for index, (model, _, _) in runs.items():
        by_model[model].append(index)
    results: dict[int, Updated] = {}
    for model, indices in by_model.items():
        updated = model.update([runs[i][1] for i in indices], [runs[i][2].observations for i in indices])
        results.update(zip(indices, updated, strict=True))
    return results


def carry_out(plans: Sequence[Plan], now: int) -> list[Commit]:
    """The commit for each plan. Fills in the receipts, which hold only once it is stored."""
    snapshots = _run(
        {
            i: (plan.model, plan.snapshot_stage.state, plan.snapshot_stage)
            for i, plan in enumerate(plans)
            if plan.model and plan.snapshot_stage and plan.snapshot_stage.state
        }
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


def _commit_of(plan: Plan, snapshot: Updated | None, head: Updated | None, token: bytes, now: int) -> Commit:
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


def _score_at(plan: Plan, head: Updated | None, stamp: int) -> float:
    """The highest anomaly score among the targets at a stamp; NaN if the model has not just seen its step."""
    if head is None or plan.stage is None or not len(head.surprises):
        return plan.before.anomaly_score if stamp == plan.before.tally.newest_stamp else np.nan
    steps = plan.stage.observations.steps
    is_newest = stamp == plan.tally.newest_stamp
    step = plan.tally.newest_step if is_newest else plan.definition.steps_of(np.array([stamp]))[0]
    index = len(steps) - 1 if is_newest else steps.searchsorted(step)
    if index == len(steps) or steps.item(index) != step:
        return np.nan
    scores = head.surprises[index]
    return round(scores.item() if len(scores) == 1 else float(scores.max()), 4)
