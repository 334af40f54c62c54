"""The decorators that every kernel uses, so that all share one set of compiler options.

Numba keeps a cached kernel when a callee in another file changes. Each module's cache folder is
therefore named by a digest of its source and of all that it imports from this package.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from beliefscan\.compute\.([\w.]+) import", re.MULTILINE)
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
    configured = numba.config.CACHE_DIR
    digest = _digest(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(Path(configured or _USER_CACHE, digest))
    try:
        return cast(Callable[Arguments, Result], numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = configured


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Callable[Arguments, Result], _callee(function, inline=False))


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `helper` for inner loops, which LLVM must merge into its caller."""
    return cast(Callable[Arguments, Result], _callee(function, inline=True))


def _callee(function: object, inline: bool) -> object:
    callee = numba.njit(no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)
    # Numba would compile the function again for every different constant passed to it.
    resolve, widen = callee.get_call_template, numba.types.unliteral
    callee.get_call_template = lambda given, named: resolve(tuple(map(widen, given)), named)
    return callee


@cache
def _digest(module: Path) -> str:
    source = module.read_text(encoding="utf-8")
    imported = [_PACKAGE / f"{name.replace('.', '/')}.py" for name in _IMPORT.findall(source)]
    digests = [_digest(path) for path in imported if path.is_file()]
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()[:16]
