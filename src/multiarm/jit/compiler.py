"""Every Numba option in one place."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError as NumbaError
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Python's error model would put a branch before every division, which stops vectorisation.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER: dict[str, Any] = {"forceinline": True, **_OPTIONS}

TESTED = ("0.68.",)  # the releases of Numba that `overrides` is known to work with
OVERRIDES = numba.__version__.startswith(TESTED)
if OVERRIDES:
    from multiarm.jit import overrides, roots

    _HELPER["pipeline_class"] = overrides.HelperCompiler

INTERPRETED = bool(numba.config.DISABLE_JIT)  # then Python runs the kernels, one lane at a time
callbacks: list[Any] = []  # and the address of a callback is its place here, from 1


def is_ours(code: Any) -> bool:
    return str(code.__module__).startswith("multiarm.")


def instruction(stand_in: Callable[..., Any], literal: bool = False) -> Callable[[Any], Any]:
    """Decorate a Numba intrinsic. With the compiler off, `stand_in` does the same in Python."""
    return lambda typer: stand_in if INTERPRETED else intrinsic(prefer_literal=literal)(typer)


def once(build: Callable[..., Any]) -> Callable[..., Any]:
    """Remember what was compiled for some arguments. Only a first call waits for other threads."""
    return functools.cache(global_compiler_lock(functools.cache(build)))


@functools.cache
def inlined(function: Function) -> Function:
    """Let kernels call this plain function, at no cost. Python can still call it."""
    return register_jitable(boundscheck=not is_ours(function), **_HELPER)(function)


def reordered(function: Function) -> Function:
    """Like `inlined`, but sums may be reordered so that they vectorise."""
    return register_jitable(fastmath={"reassoc", "nsz"}, **_HELPER)(function)


def kernel(function: Function) -> Function:
    """Compile a function for Python to call, on first use. It runs without the GIL."""
    return _compiled(None, function, [], {}, nogil=True, **_OPTIONS)


def quick_kernel(function: Function) -> Function:
    """Like `kernel`, for calls so short that releasing the GIL would cost more."""
    return _compiled(None, function, [], {}, **_OPTIONS)


@functools.cache
def entry_point(function: Any, *arguments: type) -> Callable[..., Any]:
    """A quick kernel for fixed argument types, which halves the cost of a call."""
    compiled, kinds = quick_kernel(function), tuple(numba.typeof(kind()) for kind in arguments)
    return compiled if INTERPRETED else compiled.compile(kinds)


def callback(template: Callable[[int, int], int], owner: type | list[type], **names: object) -> int:
    """Compile a copy of `template` with some globals replaced, and return its address.

    `owner` is the class, or classes, whose functions are among the replacements.
    """
    signature = numba.int64(numba.int64, numba.int64)
    owners = owner if isinstance(owner, list) else [owner]
    callbacks.append(
        _compiled(signature, template, owners, names, error_model="numpy", forceinline=True)
    )
    return len(callbacks) if INTERPRETED else int(callbacks[-1].address)


def draws_unseeded(address: int) -> bool:
    """Whether a callback that was compiled in this process uses `np.random` or `random`."""
    codes = (each.inspect_llvm() for each in callbacks if getattr(each, "address", 0) == address)
    return any(re.search(r"numba_get_(np|py)_random_state", code) for code in codes)


_PAIRS = OVERRIDES and not INTERPRETED


def users_rule(function: Any, place: int) -> Any:
    """Let kernels call a user's function. Its argument number `place` comes from `as_count`."""
    pipeline = {"pipeline_class": roots.pipeline_with_roots(place)} if _PAIRS else {}
    return numba.njit(function, forceinline=True, error_model="numpy", **pipeline)


as_count = inlined((lambda count, root: (count, root)) if _PAIRS else lambda count, root: count)


def wrong_result(function: Any, counts: list[bool]) -> str | None:
    """Compile a user's function for floats. Returns its result's type, if that is no number."""
    if INTERPRETED:
        return None
    floats = tuple(numba.typeof(as_count(1.0, 1.0) if each else 1.0) for each in counts)
    function.compile(floats)
    kind, types = function.overloads[floats].signature.return_type, numba.types
    return None if isinstance(kind, types.Float | types.Integer | types.Boolean) else str(kind)


def cause(error: Exception) -> str:
    """The line of Numba's long message that says what is wrong."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    line = re.split(r"\(step: .*", text)[-1].strip().partition("\n")[0].strip()
    return re.sub(r"Record_\w+", "record", line)[:300]


def _compiled(
    signature: Any, function: Any, owners: list[type], names: dict[str, object], **options: object
) -> Any:
    modules = [each.__module__ for each in (function, *owners)]
    # Users' code may read globals that change unseen, so it is never cached.
    ours = all(map(is_ours, (function, *owners)))
    sources = _sources(modules) if ours else b""
    variant = owners, [getattr(each, "__qualname__", each) for each in names.values()]
    digest = hashlib.sha256(sources + repr(variant).encode()).hexdigest()[:16]
    scope = {**function.__globals__, **names} if names else function.__globals__
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
    # Numba files its cache by name and misses edits to callees, so the name carries a digest.
    copy.__qualname__ = f"{function.__name__}_{digest}"
    if INTERPRETED:
        return np.errstate(all="ignore")(copy)
    if ours and OVERRIDES:
        return overrides.cached(copy, signature, options)
    if OVERRIDES:
        options["pipeline_class"] = overrides.KernelCompiler
    decorator = numba.njit if signature is None else functools.partial(numba.cfunc, signature)
    try:
        return decorator(cache=ours, **options)(copy)
    except RuntimeError:  # no folder for the cache is writable
        return decorator(**options)(copy)


def _sources(modules: list[str]) -> bytes:
    """The text of some modules and of every module of ours that they import."""
    found: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found[module], imported = _read(module)
            waiting += imported
    return b"".join(found.values())


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    text = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = []
    for source, names in re.findall(
        r"(?m)^from (multiarm\.[\w.]+) import (\([^)]*|.*)", text.decode()
    ):
        imported += [source, *(f"{source}.{name}" for name in re.findall(r"\w+", names))]
    return text, [name for name in imported if name in sys.modules]
