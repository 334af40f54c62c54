"""Which source files a module's kernels can draw code and constants from."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_IMPORT_NAME = "beliefscan.compute"


@cache
def source_digest(module: Path, package: Path) -> str:
    """Changes with the module, and with any file of `package` that its imports lead to."""
    reached, waiting = {module}, [module]
    while waiting:
        found = _read(waiting.pop(), package)[1] - reached
        reached |= found
        waiting += found
    digests = sorted(_read(path, package)[0] for path in reached)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


@cache
def _read(module: Path, package: Path) -> tuple[bytes, frozenset[Path]]:
    """A file's own digest, and the files of the package that it imports."""
    source = module.read_bytes()
    imported: set[Path | None] = set()
    for statement in _imports(ast.parse(source)):
        names = [alias.name for alias in statement.names]
        if isinstance(statement, ast.Import):
            imported |= {_file(_locate(name, package)) for name in names}
        elif base := _origin(statement, module, package):
            imported |= {_file(base / name) or _file(base) for name in names}
    return hashlib.sha256(source).digest(), frozenset(filter(None, imported))


def _imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Those that bind the module's globals, which is all that a kernel sees."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif not isinstance(child, ast.FunctionDef | ast.ClassDef | ast.expr):
            yield from _imports(child)


def _origin(statement: ast.ImportFrom, module: Path, package: Path) -> Path | None:
    name = statement.module or ""
    if statement.level:
        return module.parents[statement.level - 1].joinpath(*name.split("."))
    return _locate(name, package)


def _locate(name: str, package: Path) -> Path | None:
    if not f"{name}.".startswith(f"{_IMPORT_NAME}."):
        return None
    return package.joinpath(*name.removeprefix(_IMPORT_NAME).split("."))


def _file(stem: Path | None) -> Path | None:
    candidates = (stem / "__init__.py", stem.with_suffix(".py")) if stem else ()
    return next((path for path in candidates if path.is_file()), None)
