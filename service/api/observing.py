"""The calls that take observations."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from motecast.service.api import metrics
from motecast.service.api.exchange import (
    LARGE_BODY_BYTES,
    engine_of,
    from_query,
    json_response,
    parse_json,
    read_body,
    series_id_of,
)
from motecast.service.api.observations import Rejections, check_row_count, parse_columns, parse_rows
from motecast.service.api.openapi import OBSERVATION_COLUMNS, OBSERVATION_ROWS, described
from motecast.service.engine.engine import Engine
from motecast.service.engine.running import compute
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.draft import Edit
from motecast.service.tables.options import TableOptions

router = APIRouter(tags=["observations"])

_MOST_NOTES = 20


def _is_csv(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(("text/csv", "text/tab-separated-values"))


async def _parse_table(request: Request, body: bytes, series_id: str | None) -> tuple[dict[str, Delivery], Rejections]:
    def parse() -> tuple[dict[str, Delivery], Rejections]:
        from motecast.service.tables.reader import read_body_table  # pandas is slow to load

        table = read_body_table(body, from_query(TableOptions, request), series_id)
        check_row_count(len(table.rejections) + sum(len(each.history.stamps) for each in table.series))
        return {each.id: each.history for each in table.series}, table.rejections

    return await compute(parse, is_long=True)


def _answer(receipt: Receipt, has_good_rows: bool, **extra: Any) -> Response:
    metrics.count_observations(receipt)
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
    return json_response({"detail": f"no row could be read; row 0: {rejected[0]['reason']}", **answer}, 422)


@router.post("/v1/series/{id}/observations", openapi_extra=described(body=OBSERVATION_ROWS, csv=True))
async def observe(request: Request) -> Response:
    """Add observations to a series, creating it if need be. The answer comes once they are stored."""
    series_id, body = series_id_of(request), await read_body(request)
    if _is_csv(request):
        deliveries, rejections = await _parse_table(request, body, series_id)
        delivery = deliveries.get(series_id)
    else:
        delivery, rejections = await compute(lambda: parse_rows(parse_json(body)), is_long=len(body) > LARGE_BODY_BYTES)
    receipt = await engine_of(request).change(series_id, delivery) if delivery else Receipt()
    receipt.rejected += rejections
    return _answer(receipt, delivery is not None, anomaly_score=receipt.anomaly_score)


def _configuring(changes: dict[str, Any]) -> Edit:
    return lambda draft, _: draft.configured(changes)


async def deliver_all(
    engine: Engine, deliveries: Mapping[str, Delivery], settings: Mapping[str, dict[str, Any]]
) -> Receipt:
    """One receipt for many series, some given `settings` first. A series that refuses either costs no other."""
    edits = [(series_id, _configuring(changes)) for series_id, changes in settings.items()]
    outcomes = list(zip(settings, await engine.change_many(edits), strict=True))
    failed = {series_id for series_id, outcome in outcomes if isinstance(outcome, MotecastError)}
    due = {series_id: delivery for series_id, delivery in deliveries.items() if series_id not in failed}
    outcomes += zip(due, await engine.change_many(list(due.items())), strict=True)
    total = Receipt()
    for series_id, outcome in outcomes:
        if isinstance(outcome, UnavailableError):
            raise outcome
        if isinstance(outcome, MotecastError):
            total.reject(deliveries[series_id].positions, str(outcome))
            continue
        total.accepted += outcome.accepted
        total.duplicates += outcome.duplicates
        total.corrected += outcome.corrected
        total.rejected += outcome.rejected
        total.version = max(total.version or 0, outcome.version or 0) or None
        total.notes += (f"{series_id}: {note}" for note in outcome.notes)
    if len(total.notes) > _MOST_NOTES:
        total.notes[_MOST_NOTES:] = [f"And {len(total.notes) - _MOST_NOTES} more notes."]
    return total


@router.post("/v1/observations", openapi_extra=described(series=False, body=OBSERVATION_COLUMNS, csv=True))
async def observe_many(request: Request) -> Response:
    """Add observations to many series, given as columns."""
    body, settings = await read_body(request), None
    if _is_csv(request):
        deliveries, rejections = await _parse_table(request, body, None)
    else:
        is_long = len(body) > LARGE_BODY_BYTES
        deliveries, rejections, settings = await compute(lambda: parse_columns(parse_json(body)), is_long=is_long)
    receipt = await deliver_all(engine_of(request), deliveries, dict.fromkeys(deliveries, settings) if settings else {})
    receipt.rejected += rejections
    return _answer(receipt, bool(deliveries))
