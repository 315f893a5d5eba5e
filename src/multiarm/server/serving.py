"""Start the service."""

import contextlib
import gc
import ipaddress
import signal
import socket

import uvicorn

from multiarm.checks import InputError, show
from multiarm.live.errors import Conflict
from multiarm.live.learner import warm_up
from multiarm.live.store import Store
from multiarm.server.app import create_app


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
    if len(token) < 16 and not ipaddress.ip_address(address).is_loopback:
        raise InputError(
            f"MULTIARM_TOKEN has {len(token)} characters, but it needs 16 where other machines "
            "can try to guess it. Set a longer one, or unset it to have one made."
        )


def first_token(store: Store) -> str | None:
    """Make the administrator's token, unless there is one."""
    if "admin" not in store.tokens.roles().values():
        with contextlib.suppress(Conflict):  # another server has just made it
            return store.tokens.create("admin", "admin")
    return None


def serve(store: Store, listener: socket.socket, admin_token: str | None) -> None:
    # Uvicorn passes the signal on once it has stopped. The caller must still get to tidy up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warm_up("auto")  # so that no request waits for a policy to load or compile
    for name in store:
        with contextlib.suppress(InputError):  # a user's own policy: its routes will say so
            store[name].decide_many(0)
    app = create_app(store, admin_token)
    gc.freeze()  # the collector would otherwise walk through all of Numba, over and over
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=10
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
