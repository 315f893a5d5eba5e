"""A direct way to the busy routes, since FastAPI's routing costs more than a durable decision."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from multiarm.server.errors import HANDLED, explained
from multiarm.server.limits import route_path

Endpoints = Mapping[str, Callable[[str, Any], Any]]
_PATH = re.compile(r"/v1/experiments/([^/]+)/(\w+)")


async def _body(receive: Receive) -> bytes:
    parts = []
    while (message := await receive())["type"] == "http.request":
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts) or b"{}"
    raise ClientDisconnect


def shortcut(app: ASGIApp, endpoints: Endpoints) -> ASGIApp:
    """Call the same endpoints that the router would, by the last part of their path."""

    async def direct(scope: Scope, receive: Receive, send: Send) -> None:
        found = _PATH.fullmatch(route_path(scope)) if scope.get("method") == "POST" else None
        if not found or found[2] not in endpoints:
            return await app(scope, receive, send)
        scope["endpoint"] = endpoint = endpoints[found[2]]
        try:
            body = endpoint.__annotations__["body"].model_validate_json(await _body(receive))
            response = await endpoint(found[1], body)
        except HANDLED as error:
            response = explained(error)
        await response(scope, receive, send)

    return direct
