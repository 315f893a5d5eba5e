"""Reading a body in a thread. FastAPI would in the event loop, where all other requests wait."""

import json
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from multiarm.checks import InputError
from multiarm.live.pacing import in_turn


class _Request(Request):
    def check(self, body: bytes, model: Any) -> None:
        try:
            fields = json.loads(  # no other thread runs during this, unless it calls back
                body,
                object_hook=in_turn,
                parse_float=lambda text: in_turn(float(text)),
                parse_int=lambda text: in_turn(int(text)),
            )
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body: Invalid JSON: {error}. See /openapi.json.") from None
        self.scope["body"] = model.model_validate(fields)  # the audit log reads it there too

    async def json(self) -> Any:
        return self.scope["body"]


class Route(APIRoute):
    def get_route_handler(self) -> Any:
        handle, model = super().get_route_handler(), self.endpoint.__annotations__.get("body")

        async def handler(given: Request) -> Response:
            request = _Request(given.scope, given.receive)
            if model and (body := await request.body()):
                await run_in_threadpool(request.check, body, model)
            return await handle(request)

        return handler
