"""A direct way to the busiest routes, since FastAPI's layers cost more than an update of the model."""

from collections.abc import Iterable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send


class Shortcut:
    """For routes that take the request alone and return a response. All else goes on to `app`."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app, self._routes = app, [route for route in routes if isinstance(route, Route)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes:
            if scope.get("method") in (route.methods or ()) and (match := route.path_regex.match(scope["path"])):
                scope["route"], scope["path_params"] = route, match.groupdict()
                response: Response = await route.endpoint(Request(scope))
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)
