"""The calls that take observations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from motecast.service.api import metrics
from motecast.service.api.bodies import check_table_size, parse_json
from motecast.service.api.exchange import engine_of, from_query, json_response, parsed_body, series_id_of
from motecast.service.api.managing import configuring
from motecast.service.api.observations import Rejections, check_row_count, parse_columns, parse_rows
from motecast.service.api.openapi import OBSERVATION_COLUMNS, OBSERVATION_ROWS, described
from motecast.service.api.pacing import change_in_turns
from motecast.service.engine.engine import Engine
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.draft import Draft, Edit
from motecast.service.series.futures import with_future
from motecast.service.series.settings import Settings
from motecast.service.tables.options import TableOptions
from motecast.service.tables.table import PlannedFuture, Table

router = APIRouter(tags=["observations"])

_MOST_NOTES = 20


def _is_csv(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(("text/csv", "text/tab-separated-values"))


@dataclass(slots=True)
class _Posted:
    deliveries: dict[str, Delivery]
    rejections: Rejections
    settings: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)  # settings for series that are new
    table: Table | None = None
    plans: dict[str, Edit] = field(default_factory=dict)


def _from_csv(request: Request, series_id: str | None, body: bytes) -> _Posted:
    from motecast.service.tables.reader import read_body_table  # pandas is slow to load

    check_table_size(body)
    table = read_body_table(body, from_query(TableOptions, request), series_id)
    check_row_count(len(table.rejections) + sum(len(each.history.stamps) for each in table.series))
    return _Posted({each.id: each.history for each in table.series}, table.rejections, table=table)


def _from_json(series_id: str | None, body: bytes) -> _Posted:
    if series_id is None:
        content = parse_json(body)
        posted = _Posted(*parse_columns(content), content.get("settings") or {}, content.get("defaults") or {})
        Settings().changed(posted.defaults).changed(posted.settings)
        return posted
    delivery, rejections = parse_rows(parse_json(body))
    return _Posted({series_id: delivery} if delivery else {}, rejections)


async def _read(request: Request, series_id: str | None) -> _Posted:
    if not _is_csv(request):
        return await parsed_body(request, partial(_from_json, series_id))
    posted = await parsed_body(request, partial(_from_csv, request, series_id), is_long=True)
    for each in posted.table.series if posted.table else ():
        if each.future is None:
            continue
        if each.future.stamps is each.history.stamps:  # rows without values: a plan if they are new, else corrections
            series = await engine_of(request).series(each.id)
            if each.future.instants(series.definition.settings.timezone).min() <= series.tally.newest_stamp:
                continue
            del posted.deliveries[each.id]
        posted.plans[each.id] = _planning(each.future)
    if not (posted.deliveries or posted.plans or posted.rejections):
        raise InvalidError("no row of the table has a value")
    return posted


def _planning(future: PlannedFuture) -> Edit:
    def edit(draft: Draft, _: Receipt) -> Draft:
        settings = draft.definition.settings
        return with_future(draft, future.instants(settings.timezone), future.known(settings.past_covariates))

    return edit


async def _finish(engine: Engine, posted: _Posted, receipt: Receipt) -> None:
    """Add what reading found to the receipt, and store a table's rows without a value as its planned future."""
    receipt.rejected += posted.rejections
    if posted.table is None:
        return
    receipt.notes += posted.table.remarks()
    outcomes = await change_in_turns(engine, list(posted.plans.items()))
    for series_id, outcome in zip(posted.plans, outcomes, strict=True):
        result = f"was not stored: {outcome}" if isinstance(outcome, MotecastError) else "is stored"
        receipt.notes.append(f"{series_id}: the rows after the last value are a planned future, which {result}.")
        if isinstance(outcome, Receipt):
            receipt.version = outcome.version


def _answer(receipt: Receipt, has_good_rows: bool, **extra: Any) -> Response:
    metrics.count_observations(receipt)
    if len(receipt.notes) > _MOST_NOTES:
        receipt.notes[_MOST_NOTES:] = [f"And {len(receipt.notes) - _MOST_NOTES} more notes."]
    rejected = [{"index": index, "reason": reason} for index, reason in sorted(receipt.rejected)]
    answer = {
        "accepted": receipt.accepted,
        "duplicates": receipt.duplicates,
        "corrected": receipt.corrected,
        "rejected": rejected,
        "version": receipt.version,
        **extra,
        "notes": receipt.notes,
    }
    if has_good_rows:
        return json_response(answer)
    return json_response({"detail": f"no row could be read; the first: {rejected[0]['reason']}", **answer}, 422)


@router.post(
    "/v1/series/{id}/observations", openapi_extra=described(body=OBSERVATION_ROWS, query=TableOptions, csv=True)
)
async def observe(request: Request) -> Response:
    """Add observations to a series, creating it if need be. The answer comes once they are stored."""
    engine, series_id = engine_of(request), series_id_of(request)
    posted = await _read(request, series_id)
    receipt = await engine.change(series_id, posted.deliveries[series_id]) if posted.deliveries else Receipt()
    await _finish(engine, posted, receipt)
    return _answer(receipt, bool(posted.deliveries or posted.plans), anomaly_score=receipt.anomaly_score)


async def deliver_all(
    engine: Engine, deliveries: Mapping[str, Delivery], settings: Mapping[str, dict[str, Any]]
) -> Receipt:
    """One receipt for many series, some given `settings` first. A series that refuses either costs no other."""
    edits = [(series_id, configuring(changes)) for series_id, changes in settings.items()]
    outcomes = list(zip(settings, await change_in_turns(engine, edits), strict=True))
    failed = {series_id for series_id, outcome in outcomes if isinstance(outcome, MotecastError)}
    due = {series_id: delivery for series_id, delivery in deliveries.items() if series_id not in failed}
    outcomes += zip(due, await change_in_turns(engine, list(due.items())), strict=True)
    total = Receipt()
    for series_id, outcome in outcomes:
        if isinstance(outcome, MotecastError):
            total.reject(deliveries[series_id].positions, str(outcome))
            continue
        total.accepted += outcome.accepted
        total.duplicates += outcome.duplicates
        total.corrected += outcome.corrected
        total.rejected += outcome.rejected
        total.version = max(total.version or 0, outcome.version or 0) or None
        total.notes += (f"{series_id}: {note}" for note in outcome.notes)
    return total


@router.post(
    "/v1/observations", openapi_extra=described(series=False, body=OBSERVATION_COLUMNS, query=TableOptions, csv=True)
)
async def observe_many(request: Request) -> Response:
    """Add observations to many series, given as columns."""
    engine, posted = engine_of(request), await _read(request, None)
    settings = dict.fromkeys(posted.deliveries, posted.settings) if posted.settings else {}
    if posted.defaults:
        settings |= dict.fromkeys(await engine.missing(list(posted.deliveries)), posted.defaults | posted.settings)
    receipt = await deliver_all(engine, posted.deliveries, settings)
    await _finish(engine, posted, receipt)
    return _answer(receipt, bool(posted.deliveries or posted.plans))
