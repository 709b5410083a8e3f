"""The application: routes, errors and start-up."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version

import torch
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from motecast.models.contrastive.loading import load_encoder
from motecast.service.api import fleet, forecasting, health, managing, metrics, observing, receiving, similarity
from motecast.service.api.access import access_for
from motecast.service.api.exchange import json_response
from motecast.service.api.guard import Guard
from motecast.service.api.openapi import Documented
from motecast.service.api.shortcut import Shortcut
from motecast.service.catalogue import Catalogue
from motecast.service.config import ServerConfig
from motecast.service.dashboard import routes as dashboard
from motecast.service.demo import streaming_demo
from motecast.service.engine.engine import Engine
from motecast.service.engine.warming import warm_up
from motecast.service.keys import Keys
from motecast.service.logs import start_logging
from motecast.service.similarity.refresher import refreshing
from motecast.service.similarity.search import Search
from motecast.service.store.store import Store


async def _no_such_call(request: Request, error: HTTPException) -> Response:
    hint = "; /docs lists the calls, and a slash in an id is written %2F"
    detail = f"{request.method} {request.scope['path']} is not a call of this service{hint}"
    return json_response({"detail": detail}, error.status_code, dict(error.headers or {}))


def _settle_memory() -> None:
    """Call once everything is loaded."""
    gc.freeze()  # or every full collection walks all of torch and numba, and stalls requests
    gc.set_threshold(20_000)  # a batch's short-lived objects are then gone before they are walked
    # Once glibc has freed a block this large, it reuses smaller ones rather than map each batch's arrays afresh.
    bytes(31 * 2**20)


def create_app() -> FastAPI:
    """The service for one worker, which reads its options from the environment."""
    settings, keys = ServerConfig(), Keys.from_environment()
    start_logging(settings, keys)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        assert settings.redis_url
        health.watch_for_shutdown(app)
        # The networks are small: threads within one call cost more than they save, and workers scale instead.
        torch.set_num_threads(1)
        # The event loop waits this long for a busy thread each time it gives up the GIL, many times a request.
        sys.setswitchinterval(0.0005)
        catalogue = Catalogue.on(settings.device, settings.models)
        store = Store(settings.redis_url, max_series=settings.max_series, expire_after=settings.expire_after)
        warm_up(catalogue)
        app.state.engine, app.state.config = Engine(store, catalogue), settings
        app.state.search = Search(store, *load_encoder(settings.encoder, catalogue.device))
        _settle_memory()
        async with (
            refreshing(app.state.search) if settings.embeddings == "on" else nullcontext(),
            streaming_demo(app, store, keys) if settings.demo else nullcontext(),
        ):
            yield
        await store.close()

    app = Documented(
        title="Motecast",
        summary="Post observations, get forecasts with intervals.",
        version=version("motecast"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # or each request looks for a provider
        exception_handlers={HTTPException: _no_such_call},
    )
    for router in (
        observing.router,
        forecasting.router,
        managing.router,
        receiving.router,
        similarity.router,
        fleet.router,
        health.router,
        dashboard.router,
    ):
        app.include_router(router)
    app.add_middleware(Shortcut, [*observing.router.routes, *forecasting.router.routes])
    app.add_middleware(Guard, access_for(keys, settings.host), settings.max_requests)
    app.add_middleware(metrics.Measured)
    return app
