"""The decorators that every kernel uses, so that all share one set of compiler options.

Numba keeps a cached kernel when a callee in another file changes. Each module's cache folder is
therefore named by a digest of its source and of all that it imports from this package.

Kernels are compiled even under NUMBA_DISABLE_JIT, since `lanes` exists only as machine code. The
variable still holds for everybody else's functions.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from beliefscan.compute.simd.sources import source_digest

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PACKAGE = Path(__file__).parents[1]
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "beliefscan").expanduser()

# NaN and infinity keep their meaning: `nnan` and `ninf` are left out.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls, and cache it on disk."""
    digest = source_digest(Path(function.__code__.co_filename), _PACKAGE)
    with _configured(CACHE_DIR=str(Path(numba.config.CACHE_DIR or _USER_CACHE, digest))):
        return cast(Callable[Arguments, Result], _dispatcher(function, cache=True))


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Callable[Arguments, Result], _callee(function, inline=False))


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `helper` for inner loops, which LLVM must merge into its caller."""
    return cast(Callable[Arguments, Result], _callee(function, inline=True))


def _callee(function: object, inline: bool) -> object:
    callee = _dispatcher(function, no_cpython_wrapper=True, forceinline=inline)
    # Numba would compile the function again for every different constant passed to it.
    resolve, widen = callee.get_call_template, numba.types.unliteral
    callee.get_call_template = lambda given, named: resolve(tuple(map(widen, given)), named)
    return callee


def _dispatcher(function: object, **options: bool) -> Any:
    with _configured(DISABLE_JIT=False):
        dispatcher = numba.njit(**options, **_OPTIONS)(function)
    # Numba's own overloads consult the setting again while they are being compiled.
    dispatcher.compile = _configured(DISABLE_JIT=False)(dispatcher.compile)
    return dispatcher


@contextmanager
def _configured(**settings: object) -> Iterator[None]:
    with global_compiler_lock:
        before = {name: getattr(numba.config, name) for name in settings}
        vars(numba.config).update(settings)
        try:
            yield
        finally:
            vars(numba.config).update(before)
