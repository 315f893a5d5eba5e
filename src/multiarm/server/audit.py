"""One line of JSON for each administrative change."""

import itertools
import json
import logging
import time
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from multiarm.live.traffic import iso_time

log = logging.getLogger("multiarm.audit")
log.setLevel(logging.INFO)
_PRIVATE = {"unit", "id", "history", "content"}  # a log would keep what `forget` is to erase
_LONGEST = 500  # characters of one value


def _shortened(value: Any) -> Any:
    start = itertools.islice(json.JSONEncoder().iterencode(value), _LONGEST + 1)
    return value if sum(map(len, start)) <= _LONGEST else "..."


async def audited(app: ASGIApp, token: str, scope: Scope, receive: Receive, send: Send) -> None:
    async def noting(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] < 300:
            given = scope["body"].given() if "body" in scope else {}
            change = {key: _shortened(it) for key, it in given.items() if key not in _PRIVATE}
            action = scope["endpoint"].__name__
            name = scope["path_params"].get("name") or change.get("name")
            is_token = action.endswith("_token")
            line = {
                "time": iso_time(time.time()),
                "token": token,
                "action": action,
                "experiment": None if is_token else name,
                "change": change | {"name": name} if is_token else change,
            }
            log.info(json.dumps(line))
        await send(message)

    await app(scope, receive, noting)
