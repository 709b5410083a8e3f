"""The calls about all series at once: for people, and for Prometheus."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field

from motecast.service.api import metrics
from motecast.service.api.exchange import engine_of, from_query, json_response
from motecast.service.api.gauges import FleetGauges
from motecast.service.api.openapi import described
from motecast.service.api.schemas import Options
from motecast.service.engine.fleet import worst_first
from motecast.service.limits import MAX_PAGE


class FleetQuery(Options):
    status: Literal["", "drifting", "stale", "stable", "warming"] = ""
    search: str = Field(default="", description="A part of the id, in any case.")
    cursor: str = Field(default="", description="From the previous page.")
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


@asynccontextmanager
async def _with_gauges(app: FastAPI) -> AsyncIterator[None]:
    """Runs inside the application's lifespan, which has made the engine."""
    app.state.gauges = FleetGauges(app.state.engine)
    yield


router = APIRouter(lifespan=_with_gauges)


@router.get("/v1/drift", tags=["series"], openapi_extra=described(series=False, query=FleetQuery))
async def fleet_drift(request: Request) -> Response:
    """Counts by status, and a page of series, worst first. Pass `cursor` back until it is null."""
    query = from_query(FleetQuery, request)
    return json_response(await worst_first(engine_of(request).store, **query.model_dump()))


@router.get("/metrics", tags=["operations"])
async def prometheus_metrics(request: Request) -> Response:
    """Metrics for Prometheus."""
    return Response(metrics.exposition() + await request.app.state.gauges.exposition(), media_type=CONTENT_TYPE_LATEST)
