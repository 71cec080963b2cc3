"""Eight numbers that compiled code treats as one, so that a formula runs on the processor's vector instructions.

A learner's trials depend on one another, but eight sets of parameters don't. Each set has one *lane* of a `Lanes`
value. `Lanes` take the usual arithmetic with each other and with plain numbers. A comparison gives 1 or 0 in each lane,
for `where`. In memory, the lanes are the last axis of a contiguous array, so this is `out[0] = np.exp(2 * p[row])`:

    store(out, 0, exp(2 * load(p, row)))

numba has no vector type, so this module adds one through `numba.extending`, and writes LLVM instructions with llvmlite.
Those interfaces can change with any release, which is why pyproject.toml has upper bounds on both libraries.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from predtask.analysis.models.caching import kept_on_disk

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[np.float64]
Lanes = Any  # they exist only in compiled code
LANES = 8
# Such a function is compiled into each of its callers. It counts no references, and so can't make or return an array.
inlined = cast(Any, njit)(error_model="numpy", forceinline=True, _nrt=False)  # numba's types lack `_nrt`

_DOUBLES, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
LN2 = math.log(2)
_intrinsic: Any = intrinsic  # numba's types don't know that callers leave out the first argument


def compiled(function: F) -> F:
    """Compile a function when it is first called, and keep it on disk. In it, dividing by 0 gives inf or NaN."""
    return cast(F, kept_on_disk(njit(nogil=True, error_model="numpy")(function), function))


class _LanesType(types.Type):
    """The type that numba gives to `Lanes`."""


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """The way in which numba holds `Lanes`: as one LLVM vector of doubles."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Return an LLVM value as a vector. A plain number is copied into every lane."""
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _instruction(build: Callable[..., Any], count: int) -> Any:
    """Return a compiled function of `count` Lanes or numbers. `build` gets LLVM's builder, and each as a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    # numba reads the count of arguments from the function's own signature.
    by_count = {
        1: lambda _, a: (_LANES(a), generate),
        2: lambda _, a, b: (_LANES(a, b), generate),
        3: lambda _, a, b, c: (_LANES(a, b, c), generate),
    }
    return intrinsic(by_count[count])


def _define(build: Callable[..., Any], *operators: Any) -> None:
    """Make Python's binary `operators` mean `build` wherever one of their two sides is `Lanes`."""
    instruction = _instruction(build, 2)
    for each in operators:
        overload(each)(lambda a, b: (lambda a, b: instruction(a, b)) if _LANES in (a, b) else None)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), _DOUBLES)


def _call(name: str) -> Callable[..., Any]:
    """Return the `build` that calls one of LLVM's own functions, such as `sqrt`, on every lane."""

    def build(builder: Any, x: Any) -> Any:
        full = f"llvm.{name}.v{LANES}f64"
        known = builder.module.globals.get(full)
        return builder.call(known or ir.Function(builder.module, ir.FunctionType(_DOUBLES, [_DOUBLES]), full), [x])

    return build


def _power_of_two(builder: Any, whole: Any) -> Any:
    """Build 2**whole, for whole numbers, by writing them into the exponent's bits."""
    # Adding 2**52 leaves a whole number in the lowest bits.
    bits = builder.bitcast(builder.fadd(whole, _DOUBLES(2.0**_FRACTION_BITS + _EXPONENT_BIAS)), _INTEGERS)
    return builder.bitcast(builder.shl(bits, _INTEGERS(_FRACTION_BITS)), _DOUBLES)


def _exponent(builder: Any, x: Any) -> Any:
    """Build floor(log2(x)), for positive numbers, by reading the exponent's bits."""
    bits = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_FRACTION_BITS))
    lifted = builder.bitcast(builder.or_(bits, builder.bitcast(_DOUBLES(2.0**_FRACTION_BITS), _INTEGERS)), _DOUBLES)
    return builder.fsub(lifted, _DOUBLES(2.0**_FRACTION_BITS + _EXPONENT_BIAS))


def _mantissa(builder: Any, x: Any) -> Any:
    """Build x / 2**floor(log2(x)), for positive numbers, by giving them the exponent's bits of 1."""
    fraction = builder.and_(builder.bitcast(x, _INTEGERS), _INTEGERS(2**_FRACTION_BITS - 1))
    return builder.bitcast(builder.or_(fraction, _INTEGERS(_EXPONENT_BIAS << _FRACTION_BITS)), _DOUBLES)


_FUSED = ("contract",)  # a product and a sum may be one instruction
_define(lambda builder, a, b: builder.fadd(a, b, flags=_FUSED), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b, flags=_FUSED), operator.sub, operator.isub)
_define(lambda builder, a, b: builder.fmul(a, b, flags=_FUSED), operator.mul, operator.imul)
_define(lambda builder, a, b: builder.fdiv(a, b), operator.truediv, operator.itruediv)
_define(_comparison("<"), operator.lt)
_define(_comparison(">"), operator.gt)

filled = _instruction(lambda _, x: x, 1)  # one number, in every lane
where = _instruction(lambda builder, x, a, b: builder.select(builder.fcmp_ordered("!=", x, _DOUBLES(0.0)), a, b), 3)
lesser = _instruction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a), 2)  # keeps a's NaN
greater = _instruction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a), 2)
absolute, sqrt, rounded = (_instruction(_call(name), 1) for name in ("fabs", "sqrt", "rint"))
power_of_two, exponent, mantissa = (_instruction(build, 1) for build in (_power_of_two, _exponent, _mantissa))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Build a pointer to the lanes at `array[index]`, where those two are the first of the call's `values`."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.BaseTuple):
        indices = [(builder.extract_value(values[1], place), each) for place, each in enumerate(signature.args[1])]
    else:
        indices = [(values[1], index_kind)]
    assert kind.layout == "C" and kind.dtype == types.float64 and len(indices) == kind.ndim - 1
    offset = context.get_constant(types.intp, 0)
    for axis, index in enumerate(indices):
        outer = builder.mul(offset, builder.extract_value(array.shape, axis))
        offset = builder.add(outer, context.cast(builder, *index, types.intp))
    return builder.gep(builder.bitcast(array.data, _DOUBLES.as_pointer()), [offset])


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `array[index]` as `Lanes`. The index covers every axis but the last, and isn't checked against bounds."""
    return _LANES(array, index), lambda *call: call[1].load(_address(*call), align=8)


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array[index]` to `Lanes`, or to one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector(context, builder, values[2], value)
        builder.store(vector, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


@_intrinsic
def lane(_: Any, x: Any, place: Any) -> Any:
    """Return the number in one lane of `x`."""
    return types.float64(x, place), lambda _, builder, __, values: builder.extract_element(*values)


@_intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """Return a condition that seldom holds, so that the compiler spends its registers on the usual case."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        holds = context.cast(builder, values[0], condition, types.boolean)
        with builder.if_then(holds, likely=False):  # an empty branch would be dropped, and the hint with it
            nothing = builder.module.declare_intrinsic("llvm.sideeffect", fnty=ir.FunctionType(ir.VoidType(), []))
            builder.call(nothing, [])
        return holds

    return types.boolean(condition), generate


@inlined
def clipped(x: Lanes, low: Any, high: Any) -> Lanes:
    return lesser(greater(x, low), high)


_EXP_TERMS = tuple(1 / math.factorial(n) for n in range(12))
_CHEBYSHEV_NODES = np.cos(np.pi * (np.arange(7) + 0.5) / 7) / 2
_BELL_TERMS = tuple(np.linalg.solve(np.vander(_CHEBYSHEV_NODES, increasing=True), 2**_CHEBYSHEV_NODES).tolist())  # 2**r
_LOG_TERMS = tuple(2 / (2 * n + 1) for n in range(10))


@inlined
def exp(x: Lanes) -> Lanes:
    """Return e**x, to 13 digits, with x clipped to the range from -700 to 700.

    The system's own function would take one lane at a time. This one writes x as whole*ln(2) + r, and sums a series
    for e**r.
    """
    x = clipped(x, -700.0, 700.0)
    whole = rounded(x * (1 / LN2))
    r = x - whole * LN2
    r2 = r * r
    r4 = r2 * r2
    # Taylor's series, grouped so that the products needn't wait for one another
    low = (_EXP_TERMS[0] + _EXP_TERMS[1] * r) + r2 * (_EXP_TERMS[2] + _EXP_TERMS[3] * r)
    middle = (_EXP_TERMS[4] + _EXP_TERMS[5] * r) + r2 * (_EXP_TERMS[6] + _EXP_TERMS[7] * r)
    high = (_EXP_TERMS[8] + _EXP_TERMS[9] * r) + r2 * (_EXP_TERMS[10] + _EXP_TERMS[11] * r)
    return (low + r4 * (middle + r4 * high)) * power_of_two(whole)


@inlined
def bell(z: Lanes) -> Lanes:
    """Return e**(-z*z/2) to 8 digits, and no less than 1e-301, in half the steps that `exp` would take."""
    x = greater(z * (z * (-0.5 / LN2)), -1000.0)
    whole = rounded(x)
    r = x - whole
    r2 = r * r
    high = (_BELL_TERMS[4] + _BELL_TERMS[5] * r) + r2 * _BELL_TERMS[6]
    middle = (_BELL_TERMS[2] + _BELL_TERMS[3] * r) + r2 * high
    return ((_BELL_TERMS[0] + _BELL_TERMS[1] * r) + r2 * middle) * power_of_two(whole)


@inlined
def log(x: Lanes) -> Lanes:
    """Return ln(x), for x from 1e-300 to 1e300.

    It writes x as 2**whole * y with y near 1, and sums the series for ln(y) = 2*artanh(s), where s = (y - 1)/(y + 1).
    """
    whole = exponent(x * math.sqrt(2))
    near_one = x * power_of_two(0 - whole)
    s = (near_one - 1) / (near_one + 1)
    s2, series = s * s, filled(_LOG_TERMS[9])
    for n in range(8, -1, -1):
        series = _LOG_TERMS[n] + s2 * series
    return whole * LN2 + s * series


@inlined
def times(product: Lanes, twos: Lanes, factor: Lanes) -> tuple[Lanes, Lanes]:
    """Multiply a running product, which is held as product * 2**twos, by one more factor.

    A likelihood that is built up in this way can't underflow, and needs only one logarithm for all of its trials.
    """
    product *= factor
    # The next factor waits only for the mantissa. That loses a NaN, so `twos` takes it on.
    return mantissa(product), twos + (exponent(product) + 0 * product)


@inlined
def log_of_product(product: Lanes, twos: Lanes) -> Lanes:
    """Return the logarithm of a running product that `times` has built up."""
    return log(product) + twos * LN2
