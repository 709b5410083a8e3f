"""The calls that describe, configure and remove series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from motecast.models.arrays import Integers
from motecast.service.api.bodies import parse_json
from motecast.service.api.exchange import (
    csv_response,
    engine_of,
    from_body,
    from_query,
    json_response,
    parsed_body,
    series_id_of,
    wants_csv,
)
from motecast.service.api.openapi import described
from motecast.service.api.schemas import HistoryQuery, PageQuery, PlannedFuture, RemovalQuery, TimelineQuery
from motecast.service.engine.running import compute
from motecast.service.series.delivery import Receipt
from motecast.service.series.draft import Draft, Edit
from motecast.service.series.futures import planned_future, with_future, without_future
from motecast.service.series.history import history_of
from motecast.service.series.record import Series
from motecast.service.series.settings import Settings
from motecast.service.series.status import summary_of
from motecast.service.tables.writer import history_lines
from motecast.service.timeline.stamps import parse_stamp
from motecast.service.timeline.zones import from_wall

router = APIRouter(tags=["series"])


def _instants(series: Series, times: Sequence[object]) -> Integers:
    stamps, is_local = np.array([parse_stamp(time) for time in times], np.int64).reshape(-1, 2).T
    return np.where(is_local, from_wall(stamps, series.definition.settings.timezone), stamps)


def configuring(changes: dict[str, Any]) -> Edit:
    def edit(draft: Draft, _: Receipt) -> Draft:
        changed = draft.configured(changes)
        if "alert_horizon" in changes or "freq" in changes:
            definition = changed.definition
            targets = sum(column.role == "target" for column in definition.columns)
            definition.settings.check_alert_horizon(definition.grid.step if definition.grid else None, targets)
        return changed

    return edit


@router.get("/v1/series/{id}/drift", openapi_extra=described())
async def drift(request: Request) -> Response:
    """The status, the recent changes, the track record, and how the series departs from the encoder."""
    return json_response(await engine_of(request).drift(series_id_of(request)))


@router.get("/v1/series/{id}/timeline", openapi_extra=described(query=TimelineQuery))
async def timeline(request: Request) -> Response:
    """The newest steps as the model met them: its one-step forecasts, the anomaly scores, and χ."""
    query = from_query(TimelineQuery, request)
    return json_response(await engine_of(request).timeline(series_id_of(request), query.target, query.limit))


@router.put("/v1/series/{id}", openapi_extra=described(body=Settings))
async def configure(request: Request) -> Response:
    """Change the settings that are given and keep the rest; null restores a default. Creates the series."""
    engine, series_id = engine_of(request), series_id_of(request)
    changes = await parsed_body(request, lambda body: parse_json(body or b"{}"))
    receipt = await engine.change(series_id, configuring(changes))
    return json_response(summary_of(await engine.series(series_id)) | {"notes": receipt.notes})


@router.get("/v1/series/{id}", openapi_extra=described())
async def describe(request: Request) -> Response:
    """The settings in force, and how much the series holds."""
    return json_response(summary_of(await engine_of(request).series(series_id_of(request))))


@router.delete("/v1/series/{id}", openapi_extra=described())
async def delete(request: Request) -> Response:
    """Remove the series and all its observations."""
    await engine_of(request).delete(series_id_of(request))
    return json_response({"id": series_id_of(request), "deleted": True})


@router.get("/v1/series", openapi_extra=described(series=False, query=PageQuery))
async def list_series(request: Request) -> Response:
    """A page of series, by id. Pass `cursor` back until it is null."""
    query = from_query(PageQuery, request)
    page, cursor = await engine_of(request).page(query.prefix, query.cursor, query.limit)
    return json_response({"series": [summary_of(series) for series in page], "cursor": cursor})


@router.get("/v1/series/{id}/observations", openapi_extra=described(query=HistoryQuery))
async def history(request: Request) -> Response:
    """The kept observations, oldest first."""
    query = from_query(HistoryQuery, request)
    series, log = await engine_of(request).series_with_log(series_id_of(request))

    def answer() -> Response:
        kept = history_of(series, log.rows[-(query.limit or len(log.rows)) :])
        return csv_response(history_lines(series.id, kept)) if wants_csv(request, query.format) else json_response(kept)

    return await compute(answer, is_long=True)


@router.delete("/v1/series/{id}/observations", openapi_extra=described(query=RemovalQuery))
async def remove_observations(request: Request) -> Response:
    """Remove the kept observations from one stamp to another, as if they had never been posted."""
    engine, series_id, query = engine_of(request), series_id_of(request), from_query(RemovalQuery, request)
    first, last = _instants(await engine.series(series_id), [query.start, query.end or query.start]).tolist()
    receipt = await engine.change(series_id, lambda draft, receipt: draft.without_rows(first, last, receipt))
    return json_response({"removed": receipt.removed, "version": receipt.version, "notes": receipt.notes})


@router.put("/v1/series/{id}/future", openapi_extra=described(body=PlannedFuture))
async def plan_future(request: Request) -> Response:
    """Store the planned future of some covariates, for every forecast that is not given another."""
    engine, series_id, body = (
        engine_of(request),
        series_id_of(request),
        await from_body(PlannedFuture, request),
    )
    series = await engine.series(series_id)
    stamps = None if body.t is None else _instants(series, body.t)
    await engine.change(series_id, lambda draft, _: with_future(draft, stamps, body.future))
    return await show_future(request)


@router.get("/v1/series/{id}/future", openapi_extra=described())
async def show_future(request: Request) -> Response:
    """The stored future of the covariates."""
    return json_response(planned_future(await engine_of(request).series(series_id_of(request))))


@router.delete("/v1/series/{id}/future", openapi_extra=described())
async def drop_future(request: Request) -> Response:
    """Forget the stored future."""
    engine, series_id = engine_of(request), series_id_of(request)
    await engine.series(series_id)
    await engine.change(series_id, lambda draft, _: without_future(draft))
    return await show_future(request)


@router.get("/v1/models", openapi_extra=described(series=False))
async def list_models(request: Request) -> Response:
    """The models that a series can choose. A damaged one is listed with its error."""
    catalogue = engine_of(request).catalogue

    def listed() -> list[dict[str, Any]]:
        return [catalogue.describe(name) for name in catalogue.folders()]

    return json_response({"models": await compute(listed, is_long=True)})
