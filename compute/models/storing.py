"""Nested dataclasses of arrays and numbers as one flat map of arrays, and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def flatten(value: Any, prefix: str = "") -> Arrays:
    """Keys are paths such as `shape.surfaces.0.tree`. A tuple's own key holds its length."""
    if value is None:
        return {}
    if is_dataclass(value):
        members = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple):
        members = {str(at): member for at, member in enumerate(value)}
    else:
        return {prefix: np.asarray(value)}
    arrays: Arrays = {prefix: np.asarray(len(members))} if prefix else {}
    for name, member in members.items():
        arrays |= flatten(member, f"{prefix}.{name}" if prefix else name)
    return arrays


def unflatten(kind: Any, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> Any:
    """The value of that type which `flatten` was given."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return unflatten(arguments[0], arrays, prefix) if prefix in arrays else None
    if origin is tuple:
        count = int(arrays[prefix])
        return tuple(unflatten(arguments[0], arrays, f"{prefix}.{at}") for at in range(count))
    if isinstance(kind, type) and is_dataclass(kind):
        paths = {name: f"{prefix}.{name}" if prefix else name for name in _hints(kind)}
        return kind(**{n: unflatten(hint, arrays, paths[n]) for n, hint in _hints(kind).items()})
    array = arrays[prefix]
    # Read-only arrays would have the kernels compiled a second time.
    return np.require(array, None, ["C", "W"]) if array.ndim else array.item()


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
