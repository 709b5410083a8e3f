"""The application: routes, errors and start-up."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version

import torch
from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from motecast.models.contrastive.loading import load_encoder
from motecast.models.devices import choose_device
from motecast.service.api import fleet, forecasting, managing, metrics, observing, receiving, similarity
from motecast.service.api.exchange import engine_of, json_response
from motecast.service.catalogue import Catalogue
from motecast.service.config import ServerConfig
from motecast.service.dashboard import routes as dashboard
from motecast.service.demo import streaming_demo
from motecast.service.engine.engine import Engine
from motecast.service.engine.warming import warm_up
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.similarity.refresher import refreshing
from motecast.service.similarity.search import Search
from motecast.service.store.store import Store

operations = APIRouter(tags=["operations"])


@operations.get("/healthz")
async def alive() -> Response:
    """The process is up."""
    return json_response({"status": "ok"})


@operations.get("/readyz")
async def ready(request: Request) -> Response:
    """The model is warm and Redis answers."""
    await engine_of(request).ping()
    return json_response({"status": "ready"})


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        hint = "; /docs lists the calls, and a slash in an id is written %2F"
        detail = f"{request.method} {request.url.path} is not a call of this service{hint}"
        return json_response({"detail": detail}, error.status_code, dict(error.headers or {}))
    status = error.status if isinstance(error, MotecastError) else 400
    headers = {"Retry-After": "1"} if isinstance(error, UnavailableError) else None
    return json_response({"detail": str(error)}, status, headers)


class _RoutedUndecoded:
    """Match routes against the path as it was sent, so that %2F in an id is not a separator."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await self.app(scope, receive, send)


def create_app(config: ServerConfig | None = None) -> FastAPI:
    """The service for one worker. Workers that are started as processes read `config` from the environment."""
    settings = config or ServerConfig()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        assert settings.redis_url
        # The networks are small: threads within one call cost more than they save, and workers scale instead.
        torch.set_num_threads(1)
        catalogue, store = (
            Catalogue(choose_device(settings.device), settings.models),
            Store(settings.redis_url),
        )
        warm_up(catalogue)
        app.state.engine, app.state.config = Engine(store, catalogue), settings
        app.state.search = Search(store, *load_encoder(settings.encoder, catalogue.device))
        gc.freeze()  # or every full collection walks all of torch and numba, and stalls requests
        async with (
            refreshing(app.state.search) if settings.embeddings == "on" else nullcontext(),
            streaming_demo(app, store) if settings.demo else nullcontext(),
        ):
            yield
        await store.close()

    app = FastAPI(
        title="Motecast",
        summary="Post observations, get forecasts with intervals.",
        version=version("motecast"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
    )
    for router in (
        observing.router,
        forecasting.router,
        managing.router,
        receiving.router,
        similarity.router,
        fleet.router,
        operations,
        dashboard.router,
    ):
        app.include_router(router)
    for kind in (MotecastError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(_RoutedUndecoded)
    app.add_middleware(metrics.Measured)
    return app
