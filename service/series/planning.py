"""Deciding what a series becomes after some deliveries and edits, short of running the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motecast.models.arrays import Floats
from motecast.models.drift.monitored import Monitored
from motecast.models.errors import ModelError
from motecast.models.forecaster import Observations, State
from motecast.service.catalogue import Catalogue
from motecast.service.errors import MotecastError, NotReadyError
from motecast.service.series import retention
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.draft import Draft, Edit
from motecast.service.series.merging import starts_of_runs
from motecast.service.series.record import Definition, Log, Progress, Series, Tally
from motecast.service.series.rows import NO_ROWS, Rows
from motecast.service.series.stepping import CLOSED_STEP, new_carry, step_through

Change = Delivery | Edit
Outcome = Receipt | MotecastError

# A young series' step is inferred afresh at every update, and an older one's whenever its log doubles.
YOUNG_ROWS = 32


@dataclass(slots=True)
class Stage:
    """A run of the model."""

    state: State | None  # to start from; None for wherever the snapshot's stage ends
    observations: Observations  # other series' stages may share them
    start: int
    stop: int
    carry: Floats  # at its end

    @classmethod
    def over(cls, state: State | None, observations: Observations, carry: Floats) -> "Stage":
        return cls(state, observations, 0, len(observations.steps), carry)


@dataclass(slots=True)
class Plan:
    before: Series
    outcomes: list[Outcome]  # one for each change
    definition: Definition
    tally: Tally
    is_change: bool = True
    appended: Rows = NO_ROWS
    log: Log | None = None  # if the log is rewritten rather than appended to
    model: Monitored | None = None
    snapshot_stage: Stage | None = None
    stage: Stage | None = None

    @property
    def work(self) -> int:
        """The values that the model has to take in."""
        steps = self.stage.stop - self.stage.start if self.stage else 0
        if self.snapshot_stage:
            steps += self.snapshot_stage.stop - self.snapshot_stage.start
        return steps * len(self.definition.target_columns)


def plan_with_log(series: Series, log: Log, changes: Sequence[Change], catalogue: Catalogue, now: int) -> Plan:
    """The plan for any changes, or for none: a series whose model has changed is rebuilt all the same."""
    draft, outcomes, is_edited = Draft(series.definition, log.rows), list[Outcome](), False
    for change in changes:
        receipt = Receipt()
        try:
            changed = draft.delivered(change, receipt, now) if isinstance(change, Delivery) else change(draft, receipt)
            draft = _with_model(changed, catalogue)
        except MotecastError as error:
            outcomes.append(error)
        else:
            outcomes.append(receipt)
            is_edited |= not isinstance(change, Delivery)
    if not changes:
        draft = _with_model(draft, catalogue)
    is_new = is_edited and not series.version
    # Unless some change was taken, the draft has not been checked against its model.
    is_repair = series.is_damaged and (not changes or any(isinstance(each, Receipt) for each in outcomes))
    if draft.changed_from is None and draft.definition == series.definition and not (is_new or is_repair):
        return Plan(series, outcomes, series.definition, series.tally, is_change=False)
    definition, rows = draft.definition, draft.rows
    if definition.grid is None:
        tally = Tally(len(rows), min(len(rows), 1), 0, int(rows.stamps[-1]) if len(rows) else 0)
        return Plan(series, outcomes, definition, tally, log=Log(rows))
    return _plan_runs(series, log, draft, outcomes, catalogue.get(definition.settings.model))


def _with_model(draft: Draft, catalogue: Catalogue) -> Draft:
    """The draft with the fingerprint of its model, which must exist and suit the series."""
    definition = draft.definition
    model = catalogue.get(definition.settings.model)
    if definition.columns:
        try:
            model.start(definition.shape)
        except ModelError as error:
            raise NotReadyError(f"model {definition.settings.model!r} cannot serve this series: {error}") from None
    if model.fingerprint == definition.fingerprint:
        return draft
    return replace(draft, definition=replace(definition, fingerprint=model.fingerprint))


def _plan_runs(series: Series, log: Log, draft: Draft, outcomes: list[Outcome], model: Monitored) -> Plan:
    definition, rows, snapshot, progress = draft.definition, draft.rows, log.snapshot, series.progress
    old_basis = series.definition.basis()
    if causes := [name for name, part in definition.basis().items() if part != old_basis[name]]:
        if progress and series.tally.rows >= YOUNG_ROWS:
            _note_restart(outcomes, causes[0], len(rows))
        snapshot = progress = None
    base = snapshot or Progress(new_carry(len(definition.columns)), model.start(definition.shape))

    steps = definition.steps_of(rows.stamps)
    step_starts = np.flatnonzero(starts_of_runs(steps))
    # More history may follow the newest row just delivered, even in its own step, and must still find room.
    frontier = max(
        (each.newest_stamp for each in outcomes if isinstance(each, Receipt) and each.newest_stamp is not None),
        default=rows.stamps[-1],
    )
    open_from = int(definition.steps_of(np.array([frontier]))[0])
    carry, snapshot_stage = base.carry, None
    if trimmed := retention.steps_to_trim(len(step_starts), int(steps[step_starts].searchsorted(open_from))):
        cut = step_starts[trimmed]
        carry, observations = step_through(definition, carry, rows[:cut], steps[:cut])
        snapshot_stage = Stage.over(base.state, observations, carry)
        total = definition.trimmed_steps + trimmed
        definition = replace(definition, trimmed_steps=total, trimmed_until=int(rows.stamps[cut - 1]))
        rows, steps = rows[cut:], steps[cut:]
    carry, observations = step_through(definition, carry, rows, steps)
    stage = Stage.over(None if snapshot_stage else base.state, observations, carry)
    if progress and (unseen := _unseen_by(progress, draft, observations)) is not None:
        stage = Stage.over(progress.state, unseen, carry)

    kept = retention.compacted(definition, rows, steps, open_from)
    tally = Tally(len(kept), len(step_starts) - trimmed, 0, int(kept.stamps[-1]), int(steps[-1]))
    plan = Plan(series, outcomes, definition, tally, model=model, snapshot_stage=snapshot_stage, stage=stage)
    fresh_rows = series.tally.fresh_rows + len(kept) - len(log.rows)
    is_append = draft.changed_from is not None and draft.changed_from > series.tally.newest_stamp
    if is_append and progress and not (trimmed or series.is_damaged) and kept is rows and fresh_rows <= retention.BLOCK:
        plan.appended, plan.tally = kept[len(log.rows) :], tally._replace(fresh_rows=fresh_rows)
    else:
        plan.log = Log(kept, snapshot)
    return plan


def _unseen_by(progress: Progress, draft: Draft, observations: Observations) -> Observations | None:
    """The observations after those that the state has seen, or None if it has to start over."""
    seen_until = progress.carry[0, CLOSED_STEP]
    if not len(observations.steps) or not observations.steps[0] <= seen_until:
        return None
    if draft.changed_from is not None and draft.definition.steps_of(np.array([draft.changed_from]))[0] <= seen_until:
        return None
    return observations.part(slice(observations.steps.searchsorted(int(seen_until), side="right"), None))


def _note_restart(outcomes: list[Outcome], cause: str, rows: int) -> None:
    for outcome in outcomes:
        if isinstance(outcome, Receipt):
            outcome.notes.append(f"The {cause} changed, so the series was replayed from its {rows} kept rows.")
