"""Row operations on float64 matrices that are `LONG` wide, each as one vector instruction.

A loop would first have to check that its rows do not overlap, which takes longer than the sums.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LONG = 24

_ROW = ir.VectorType(ir.DoubleType(), LONG)


def _add_row(_typing: Any, target: Any, _at: Any, source: Any, _of: Any, _weight: Any) -> Any:
    if any(array.layout != "C" or array.dtype != types.float64 for array in (target, source)):
        return None

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def row(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, given[argument])
            first = builder.gep(
                array.data, [builder.mul(given[argument + 1], ir.IntType(64)(LONG))]
            )
            return builder.bitcast(first, _ROW.as_pointer())

        weight = builder.insert_element(_ROW(ir.Undefined), given[4], ir.IntType(32)(0))
        weights = builder.shuffle_vector(weight, weight, ir.VectorType(ir.IntType(32), LONG)(0))
        added = builder.fmul(builder.load(row(2), align=8), weights, flags=("contract",))
        total = builder.fadd(builder.load(row(0), align=8), added, flags=("contract",))
        builder.store(total, row(0), align=8)
        return context.get_dummy_value()

    return types.none(target, types.intp, source, types.intp, types.float64), emit


# In kernels, `add_row(target, i, source, j, weight)` is `target[i] += weight * source[j]`.
add_row: Any = intrinsic(_add_row)
