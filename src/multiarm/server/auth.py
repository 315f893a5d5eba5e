"""What every request passes first: its token, then the limits on number and size."""

import logging
import re
import time

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from multiarm.live.tokens import Tokens, hashed
from multiarm.server import limits
from multiarm.server.audit import audited
from multiarm.server.dashboard import FILES
from multiarm.server.errors import explained, problem

MAX_BODY = 2 * 1024 * 1024
MAX_ADMIN_BODY = 16 * MAX_BODY  # which may hold a catalogue
TOKEN_SECONDS = 1.0  # how long a token that was made or revoked elsewhere goes unnoticed
READ_SECONDS = 0.2  # after which a request makes do with the tokens that were last read
SHORT_TOKEN = 16  # characters, below which one can be guessed
MAX_GUESSES = 100  # different wrong tokens, after which a short one stops working

PUBLIC = frozenset({*FILES, "/healthz", "/openapi.json"})
_FOR_CLIENTS = re.compile(r"/v1/experiments/[^/]+/(decisions|rewards|track)(/bulk)?|/ofrep/.*")
_GUESSED = (
    f"{MAX_GUESSES} wrong tokens have been tried, so the short MULTIARM_TOKEN no longer works. "
    f"Start the service again with one of {SHORT_TOKEN} characters or more."
)


class Gate:
    """Closed unless a path is listed as open, so a new route cannot be left unguarded."""

    def __init__(self, app: ASGIApp, tokens: Tokens, admin_token: str | None) -> None:
        self.app, self._tokens = app, tokens
        self._admin = admin_token and hashed(admin_token.encode())
        self._is_guessable = 0 < len(admin_token or "") < SHORT_TOKEN
        self._guesses: set[str] = set()
        self._reading, self._expiry, self._open = limits.Probe(self._read), 0.0, 0
        self._read()

    def _read(self) -> None:
        known = self._tokens.by_hash()
        if self._admin:
            known = {digest: each for digest, each in known.items() if each[1] != "admin"}
            known[self._admin] = "MULTIARM_TOKEN", "admin"
        self._known = known

    def _caller(self, headers: dict[bytes, bytes]) -> tuple[str, str | None]:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        token = token if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        digest = hashed(token.strip())
        if self._is_guessable and len(self._guesses) < MAX_GUESSES and digest not in self._known:
            self._guesses.add(digest)  # a proxy can bring anyone to a service on loopback
            if len(self._guesses) == MAX_GUESSES:
                logging.getLogger("multiarm").warning(_GUESSED)
        is_withdrawn = digest == self._admin and len(self._guesses) == MAX_GUESSES
        return ("", None) if is_withdrawn else self._known.get(digest, ("", None))

    def _refusal(self, role: str | None, is_traffic: bool) -> Response | None:
        if role is None:
            detail = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            return problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        if role != "admin" and not is_traffic:
            detail = "This token may only decide, reward and track. Use the administrator's token."
            return problem(403, "forbidden", detail)
        return explained(limits.overloaded()) if self._open >= limits.MAX_OPEN else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = limits.route_path(scope)
        if scope["type"] != "http" or path in PUBLIC:
            return await self.app(scope, receive, send)
        if time.monotonic() > self._expiry:
            await self._reading.result(READ_SECONDS)  # the route will report any outage
            self._expiry = time.monotonic() + TOKEN_SECONDS
        headers, is_traffic = dict(scope["headers"]), bool(_FOR_CLIENTS.fullmatch(path))
        token, role = self._caller(headers)
        if refusal := self._refusal(role, is_traffic):
            return await refusal(scope, receive, send)

        # Bodies are always JSON, whatever `curl -d` says. No other site can send the token.
        headers[b"content-type"] = b"application/json"
        scope["headers"] = [*headers.items()]
        size, most = 0, MAX_BODY if is_traffic else MAX_ADMIN_BODY

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > most:
                raise HTTPException(
                    413, f"The body is over the limit of {most:,} bytes. Send less."
                )
            return message

        self._open += 1
        try:
            if is_traffic or scope["method"] == "GET":
                await self.app(scope, limited, send)
            else:
                await audited(self.app, token, scope, limited, send)
        finally:
            self._open -= 1
