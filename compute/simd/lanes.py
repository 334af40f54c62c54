"""Sixteen float32 numbers that kernels treat as one.

Arithmetic on `Lanes` compiles to vector instructions by construction, on any processor, where an
ordinary loop is vectorised only if LLVM can prove it safe and thinks it pays. Scalars are
broadcast. Comparisons give a mask. `Rows` is a run of lanes in memory: `rows[i]` is a whole row
and `rows[i, lane]` one number of it; neither is bounds-checked.

Everything here works inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import models, register_model

WIDTH = 16

Lanes: TypeAlias = Any
Rows: TypeAlias = Any
Code: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_FUSE = ("contract",)


def _new_type(name: str, machine_type: Code) -> Any:
    kind = type(name, (types.Type,), {"__module__": __name__})
    register_model(kind)(lambda manager, typ: models.PrimitiveModel(manager, typ, machine_type))
    return kind


# Module-level names, because Numba's cache pickles types by name.
_LanesType = _new_type("_LanesType", _FLOATS)
_MaskType = _new_type("_MaskType", _BITS)
_RowsType = _new_type("_RowsType", _FLOATS.as_pointer())
_LANES, _MASK, _ROWS = _LanesType("Lanes"), _MaskType("Mask"), _RowsType("Rows")
_INDEX = types.intp
_CELL = types.UniTuple(types.intp, 2)


def _accepts(typing: Any, given: Any, wanted: Any) -> bool:
    if wanted == _LANES:
        return bool(given == _LANES or isinstance(given, types.Number))
    return typing.can_convert(given, wanted) is not None


def _broadcast(builder: Code, scalar: Code) -> Code:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(0))


def _define(key: Any, result: Any, parameters: list[Any], emit: Callable[..., Code]) -> None:
    """Teach Numba one form of `key`; `emit(builder, *values)` writes its machine code."""
    is_ours = key.__module__ == __name__

    def generic(template: Any, given: Any, _keywords: Any) -> Any:
        fits = len(given) == len(parameters) and all(
            _accepts(template.context, *pair) for pair in zip(given, parameters, strict=True)
        )
        if not fits or not (is_ours or {_LANES, _MASK, _ROWS} & set(given)):
            return None
        scalar = [isinstance(kind, types.Number) for kind in given]
        return result(
            *[
                types.float32 if is_scalar and wanted == _LANES else wanted
                for is_scalar, wanted in zip(scalar, parameters, strict=True)
            ]
        )

    def lower(context: Any, builder: Code, signature: Any, given: Any) -> Code:
        values = [
            _broadcast(builder, value) if kind != wanted else value
            for value, kind, wanted in zip(given, signature.args, parameters, strict=True)
        ]
        code = emit(builder, *values)
        return context.get_dummy_value() if result == types.none else code

    template = infer(type("LanesTemplate", (AbstractTemplate,), {"key": key, "generic": generic}))
    infer_global(key, types.Function(template))
    forms: list[list[Any]] = [[]]
    for wanted in parameters:
        choices = [_LANES, types.float32] if wanted == _LANES else [wanted]
        forms = [[*form, choice] for form in forms for choice in choices]
    for form in forms:
        if is_ours or {_LANES, _MASK, _ROWS} & set(form):
            lower_builtin(key, *form)(lower)


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Code]], Any]:
    """Turn a function that writes machine code into one that kernels call."""

    def register(emit: Callable[..., Code]) -> Any:
        _define(emit, result, list(parameters), emit)
        return emit

    return register


def _llvm(builder: Code, name: str, returns: Code, *values: Code, flags: Any = ()) -> Code:
    kind = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, fastmath=flags)


def _define_arithmetic(name: str, instruction: str) -> None:
    for key in (getattr(operator, name), getattr(operator, f"i{name}")):
        _define(
            key, _LANES, [_LANES] * 2, lambda b, x, y: getattr(b, instruction)(x, y, flags=_FUSE)
        )


def _define_comparison(key: Any, symbol: str) -> None:
    _define(key, _MASK, [_LANES] * 2, lambda b, x, y: b.fcmp_ordered(symbol, x, y))


def _cell(builder: Code, rows: Code, index: Code) -> Code:
    row, lane = cgutils.unpack_tuple(builder, index, 2)
    numbers = builder.bitcast(builder.gep(rows, [row]), ir.FloatType().as_pointer())
    return builder.gep(numbers, [lane])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(_name, _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_comparison(getattr(operator, _name), _symbol)
_define(operator.neg, _LANES, [_LANES], lambda b, x: b.fneg(x))
_define(abs, _LANES, [_LANES], lambda b, x: _llvm(b, f"fabs.v{WIDTH}f32", _FLOATS, x))
_define(operator.and_, _MASK, [_MASK] * 2, lambda b, x, y: b.and_(x, y))
_define(operator.or_, _MASK, [_MASK] * 2, lambda b, x, y: b.or_(x, y))
_define(operator.invert, _MASK, [_MASK], lambda b, x: b.not_(x))
_define(operator.getitem, _LANES, [_ROWS, _INDEX], lambda b, r, i: b.load(b.gep(r, [i]), align=4))
_define(operator.getitem, types.float32, [_ROWS, _CELL], lambda b, r, i: b.load(_cell(b, r, i)))
_define(
    operator.setitem,
    types.none,
    [_ROWS, _INDEX, _LANES],
    lambda b, r, i, x: b.store(x, b.gep(r, [i]), align=4),
)
_define(
    operator.setitem,
    types.none,
    [_ROWS, _CELL, types.float32],
    lambda b, r, i, x: b.store(x, _cell(b, r, i)),
)


@_operation(_ROWS, types.Array(types.float32, 1, "C"))
def rows_of(builder: Code, array: Code) -> Code:
    """See a flat float32 array as rows. It must be an argument of the kernel, so that it lives."""
    data_field = 4
    return builder.bitcast(builder.extract_value(array, data_field), _FLOATS.as_pointer())


@_operation(_ROWS, _INDEX)
def scratch(builder: Code, count: Code) -> Code:
    """Uninitialised rows on the stack, until the calling function returns. Not for loops."""
    rows = builder.alloca(_FLOATS, count)
    rows.align = 4 * WIDTH
    return rows


@_operation(_ROWS, _ROWS, _INDEX)
def rows_from(builder: Code, rows: Code, first: Code) -> Code:
    """The same memory, counted from a later row."""
    return builder.gep(rows, [first])


@_operation(_LANES, _LANES)
def splat(_builder: Code, value: Code) -> Code:
    """One number in every lane."""
    return value


@_operation(_LANES)
def lane_numbers(_builder: Code) -> Code:
    """0, 1, ... 15."""
    return _FLOATS([float(lane) for lane in range(WIDTH)])


@_operation(_LANES, _MASK, _LANES, _LANES)
def where(builder: Code, mask: Code, chosen: Code, otherwise: Code) -> Code:
    return builder.select(mask, chosen, otherwise)


@_operation(_LANES, _LANES, _LANES)
def minimum(builder: Code, first: Code, second: Code) -> Code:
    """The smaller in each lane; the second if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


@_operation(_LANES, _LANES, _LANES)
def maximum(builder: Code, first: Code, second: Code) -> Code:
    """The larger in each lane; the second if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_operation(_LANES, _LANES, _LANES, _LANES)
def clip(builder: Code, value: Code, low: Code, high: Code) -> Code:
    return minimum(builder, maximum(builder, value, low), high)


@_operation(_LANES, _LANES)
def sqrt(builder: Code, value: Code) -> Code:
    return _llvm(builder, f"sqrt.v{WIDTH}f32", _FLOATS, value)


@_operation(types.boolean, _MASK)
def any_lane(builder: Code, mask: Code) -> Code:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_operation(types.float32, _LANES)
def total(builder: Code, value: Code) -> Code:
    """The sum of all lanes."""
    name, zero = f"vector.reduce.fadd.v{WIDTH}f32", ir.FloatType()(0)
    return _llvm(builder, name, ir.FloatType(), zero, value, flags=("reassoc", "nsz"))


@_operation(_LANES, _LANES, _INDEX)
def group_total(builder: Code, value: Code, group: Code) -> Code:
    """Give each lane the sum over its group: 1, 2, 4, 8 or 16 neighbouring lanes."""
    for distance in (1, 2, 4, 8):
        partners = _INTS([lane ^ distance for lane in range(WIDTH)])
        summed = builder.fadd(value, builder.shuffle_vector(value, value, partners))
        value = builder.select(builder.icmp_signed(">", group, group.type(distance)), summed, value)
    return value


def _series(function: Callable[[Any], Any], low: float, high: float, degree: int) -> list[float]:
    """Coefficients, highest power first, that match a function at the Chebyshev nodes."""
    angles = np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1)
    nodes = low + (high - low) * (1 + np.cos(angles)) / 2
    return [float(term) for term in np.linalg.solve(np.vander(nodes), function(nodes))]


def _horner(builder: Code, series: list[float], value: Code) -> Code:
    result = _FLOATS(series[0])
    for term in series[1:]:
        result = builder.fadd(builder.fmul(result, value, flags=_FUSE), _FLOATS(term), flags=_FUSE)
    return result


@_operation(_LANES, _LANES)
def log2(builder: Code, value: Code) -> Code:
    """Base-2 logarithm of positive, normal numbers, to within 5e-6."""
    root_half = 0x3F3504F3
    shifted = builder.sub(builder.bitcast(value, _INTS), _INTS(root_half))
    exponent = builder.sitofp(builder.ashr(shifted, _INTS(23)), _FLOATS)
    mantissa = builder.add(builder.and_(shifted, _INTS(0x7FFFFF)), _INTS(root_half))
    excess = builder.fsub(builder.bitcast(mantissa, _FLOATS), _FLOATS(1.0))
    series = _series(lambda t: np.log2(1 + t) / t, 0.5**0.5 - 1, 2**0.5 - 1, 5)
    fraction = builder.fmul(_horner(builder, series, excess), excess, flags=_FUSE)
    return builder.fadd(fraction, exponent, flags=_FUSE)


@_operation(_LANES, _LANES)
def exp2(builder: Code, value: Code) -> Code:
    """Two to a power, to within 5e-6 of the result.

    The power is clipped to +-40, which keeps products of results clear of slow subnormal numbers.
    """
    value = clip(builder, value, _FLOATS(-40.0), _FLOATS(40.0))
    whole = _llvm(builder, f"rint.v{WIDTH}f32", _FLOATS, value)
    fraction = _horner(builder, _series(np.exp2, -0.5, 0.5, 4), builder.fsub(value, whole))
    exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(fraction, _INTS), exponent), _FLOATS)


@_operation(_LANES, _ROWS, _LANES)
def gather(builder: Code, rows: Code, positions: Code) -> Code:
    """Numbers from anywhere in the rows, counted flat. Positions are whole and below 2**24."""
    numbers = builder.bitcast(rows, ir.FloatType().as_pointer())
    indices = builder.fptosi(positions, _INTS)
    result = _FLOATS(ir.Undefined)
    for lane in map(ir.IntType(32), range(WIDTH)):
        address = builder.gep(numbers, [builder.extract_element(indices, lane)])
        result = builder.insert_element(result, builder.load(address), lane)
    return result


@_operation(_LANES, _LANES)
def floor(builder: Code, value: Code) -> Code:
    return _llvm(builder, f"floor.v{WIDTH}f32", _FLOATS, value)


@_operation(types.float32, _LANES)
def smallest(builder: Code, value: Code) -> Code:
    """The least of all lanes, none of which may be NaN."""
    name = f"vector.reduce.fmin.v{WIDTH}f32"
    return _llvm(builder, name, ir.FloatType(), value, flags=("nnan", "nsz"))


@_operation(_LANES, _LANES, _INDEX)
def signed_byte(builder: Code, value: Code, index: Code) -> Code:
    """One of four int8 that share the memory of each float32, so that one gather fetches all."""
    shift = builder.sub(index.type(24), builder.mul(index, index.type(8)))
    shifts = builder.fptosi(_broadcast(builder, builder.sitofp(shift, ir.FloatType())), _INTS)
    top = builder.shl(builder.bitcast(value, _INTS), shifts)
    return builder.sitofp(builder.ashr(top, _INTS(24)), _FLOATS)


@_operation(_INDEX, _MASK)
def first_lane(builder: Code, mask: Code) -> Code:
    """The number of the first lane that is set, or WIDTH."""
    bits = builder.bitcast(mask, ir.IntType(WIDTH))
    zeros = _llvm(builder, f"cttz.i{WIDTH}", bits.type, bits, ir.IntType(1)(0))
    return builder.zext(zeros, ir.IntType(_INDEX.bitwidth))
