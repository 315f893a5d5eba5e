"""Start the service."""

import contextlib
import gc
import ipaddress
import logging
import os
import signal
import socket
import threading
import time
from typing import Any

import uvicorn

from multiarm.checks import InputError, show
from multiarm.live.errors import Conflict, StoreUnavailable
from multiarm.live.learner import warm_up
from multiarm.live.store import Store
from multiarm.server import audit, limits
from multiarm.server.app import create_app
from multiarm.server.auth import SHORT_TOKEN

START_SECONDS = 20.0  # for loading the experiments, which then goes on beside the requests
STOP_SECONDS = 8.0  # from a signal to the end, whatever hangs. Docker allows 10


class Server(uvicorn.Server):
    """Uvicorn waits without end for a caller to send or read, and Python for threads to finish."""

    _awaited: dict[Any, float] = {}  # since when, by connection and its progress

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            now, earlier, self._awaited = time.monotonic(), self._awaited, {}
            connection: Any
            for connection in list(self.server_state.connections):
                cycle = connection.cycle
                unread = connection.transport.get_write_buffer_size()
                if cycle is None or cycle.more_body or cycle.response_complete or unread:
                    key = connection, cycle, cycle and cycle.response_complete, unread
                    since = self._awaited[key] = earlier.get(key, now)
                    if now - since > limits.REQUEST_SECONDS:
                        connection.transport.abort()
        return await super().on_tick(counter)

    def handle_exit(self, *given: Any) -> None:
        timer = threading.Timer(STOP_SECONDS, os._exit, [1])  # all that was answered is on disk
        timer.daemon = True
        timer.start()
        super().handle_exit(*given)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its address. Port 0 takes any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {show(host)}, port {port}: {error.strerror}. "
            "Give another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def check_token(token: str, address: str) -> None:
    if len(token) < SHORT_TOKEN and not ipaddress.ip_address(address).is_loopback:
        raise InputError(
            f"MULTIARM_TOKEN has {len(token)} characters, but it needs {SHORT_TOKEN} where other "
            "machines can try to guess it. Set a longer one, or unset it to have one made."
        )


def first_token(store: Store) -> str | None:
    """Make the administrator's token, unless there is one."""
    if "admin" not in store.tokens.roles().values():
        with contextlib.suppress(Conflict):  # another server has just made it
            return store.tokens.create("admin", "admin")
    return None


def _load(store: Store) -> None:
    """So that no request waits for a policy to load or compile."""
    warm_up("auto")
    with contextlib.suppress(StoreUnavailable):
        for name in store:
            with contextlib.suppress(InputError):  # its routes will say so
                store[name].decide_many(0)


def serve(store: Store, listener: socket.socket, admin_token: str | None) -> None:
    # Uvicorn passes the signal on once it has stopped. The caller must still get to tidy up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loading = threading.Thread(target=_load, args=[store], daemon=True)
    loading.start()
    loading.join(START_SECONDS)
    app = create_app(store, admin_token)
    gc.freeze()  # the collector would otherwise walk through all of Numba, over and over
    audit.log.addHandler(logging.StreamHandler())
    unused: Any = {
        "access_log": False,
        "ws": "none",
        "proxy_headers": False,
        "server_header": False,
    }
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=6, **unused)
    with contextlib.suppress(KeyboardInterrupt):
        Server(config).run([listener])
