"""Replacements for parts of Numba, used only with the releases in `compiler.TESTED`."""

import contextlib
import gc
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

# Passes for closures, `with` and array expressions, which only cost time in our own scalar code.
_UNUSED = {"with_lifting", "inline_closure_likes", "nopython_rewrites", "inline_inlinables"}


class _KernelLibrary(JITCodeLibrary):
    """Optimised in one go, where Numba would take three."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """A helper is optimised and assembled inside each kernel that uses it, and never on its own."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """With all that it calls. Linking at each level instead would copy that many times."""
        module, helpers, others = self._final_module.clone(), [self], {}
        for helper in helpers:
            for called in helper._linking_libraries:
                if not isinstance(called, _HelperLibrary):
                    others[called] = called._get_module_for_linking()
                elif called not in helpers:
                    helpers.append(called)
        for each in [*(helper._final_module for helper in helpers[1:]), *others.values()]:
            module.link_in(each, preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # since a kernel may get it from several helpers
        return module

    def get_pointer_to_function(self, name: str) -> int:
        return 0


_type_call = types.Function.get_call_type
_PURE = ("_operator", "builtins", "math")  # the types of their arguments settle the result's
_operations: dict[Any, Any] = {}


def _remembered_call(function: Any, context: Any, arguments: Any, named: Any) -> Any:
    """Numba would try every NumPy loop again for each `+` of two numbers."""
    if named or getattr(function.typing_key, "__module__", "") not in _PURE:
        return _type_call(function, context, arguments, named)
    if (key := (function, *arguments)) not in _operations:
        _operations[key] = _type_call(function, context, arguments, named)
    return _operations[key]


class KernelCompiler(Compiler):
    """Spares Numba some work while it compiles our code. Its lock keeps other code out."""

    library_class: Any = _KernelLibrary

    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        library = self.library_class(target.codegen(), "multiarm")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)

    def compile_extra(self, function: Any) -> Any:
        before = gc.isenabled(), types.Function.get_call_type
        gc.disable()
        types.Function.get_call_type = _remembered_call
        try:
            return super().compile_extra(function)
        finally:
            collecting, types.Function.get_call_type = before
            if collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        code = self.state.func_id.func
        if str(code.__module__).startswith("multiarm.") and not any(
            map(inspect.iscode, code.__code__.co_consts)
        ):
            pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED]
            pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary


class _Cache(NullCache):
    """Numba's own cache aborts on a damaged file, fails on a full disk, and reads only where it
    can write. This one treats all that is not a whole file as a miss."""

    def __init__(self, name: str) -> None:
        self.name = name

    def load_overload(self, signature: Any, target: Any) -> Any:
        rtsys.initialize(target)  # not `target.refresh()`, which imports all that compiling needs
        for path in self._paths(signature, target.codegen()):
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                if content[:32] == hashlib.sha256(content[32:]).digest():
                    return CompileResult._rebuild(target, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        content = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            draft = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    draft.write_bytes(hashlib.sha256(content).digest() + content)
                    return os.replace(draft, path)
                finally:
                    draft.unlink(missing_ok=True)

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        build = repr((signature, codegen.magic_tuple(), numba.__version__, sys.version))
        file = f"{self.name}-{hashlib.sha256(build.encode()).hexdigest()[:16]}.nbc"
        first = numba.config.CACHE_DIR or Path(__file__).with_name("__pycache__")
        return [Path(folder, file) for folder in (first, user_cache_dir("multiarm", False))]


def cached(function: Any, signature: Any, options: dict[str, Any]) -> Any:
    """As `numba.cfunc` where there is a signature, and otherwise as `numba.njit`."""
    if signature is None:
        compiled = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    else:
        compiled = CFunc(
            function, (signature.args, signature.return_type), {}, options, KernelCompiler
        )
    compiled._cache = _Cache(function.__qualname__)
    if signature is not None:
        compiled.compile()
    return compiled
