"""The operations on numbers that take more than one instruction. None traps, or gives poison."""

from collections.abc import Callable

from llvmlite import ir
from xdsl.ir import Attribute
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.native.builder import F16, F32, F64, I1, I16, I32, Value

# Integers. A divisor has been checked not to be zero.


def truncating_divide(a: Value, b: Value) -> Value:
    """The processor traps on the lowest integer divided by -1, which here wraps."""
    negates = b.eq(-1)
    return negates.select(-a, a / negates.select(a.like(1), b))


def remainder(a: Value, b: Value) -> Value:
    return a.binary("srem", b.eq(-1).select(a.like(1), b))


def floor_divide(a: Value, b: Value) -> Value:
    if (b.constant or 0) > 0:
        sign = a >> a.element.width - 1
        return (a ^ sign).binary("udiv", b) ^ sign
    rest = remainder(a, b)
    return truncating_divide(a, b) - _count(rest.ne(0) & ((rest ^ b) < 0), a)


def ceiling_divide(a: Value, b: Value) -> Value:
    rest = remainder(a, b)
    return truncating_divide(a, b) + _count(rest.ne(0) & ((rest ^ b) >= 0), a)


def unsigned_ceiling_divide(a: Value, b: Value) -> Value:
    return a.binary("udiv", b) + _count(a.binary("urem", b).ne(0), a)


def _count(condition: Value, like: Value) -> Value:
    return condition.resize(like.element, signed=False)


def full_product(a: Value, b: Value, *, signed: bool) -> tuple[Value, Value]:
    width = a.element.width
    wide = ir.IntType(2 * width)
    product = a.resize(wide, signed=signed) * b.resize(wide, signed=signed)
    return product.resize(a.element), (product >> width).resize(a.element)


def power(base: Value, exponent: Value) -> Value:
    """By repeated squaring. The exponent is unsigned."""
    b = base.builder
    if exponent.element == I1:  # It cannot be shifted.
        return exponent.select(base, 1)
    result, square, rest = b.variable(base.like(1)), b.variable(base), b.variable(exponent)
    with b.loop() as continue_if:
        continue_if(rest.get().ne(0).any())
        result.set(rest.get().resize(I1).select(result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        rest.set(rest.get().binary("lshr", 1))
    return result.get()


def integer_power(base: Value, exponent: Value) -> Value:
    """A negative power truncates to zero, unless the base is 1 or -1."""
    return ((exponent < 0) & abs(base).ne(1)).select(0, power(base, exponent))


def float_power(base: Value, exponent: Value) -> Value:
    wide = base.cast("fpext", F64)
    return power((exponent < 0).select(1 / wide, wide), abs(exponent))


# Floats


def widen(value: Value, type: Attribute) -> Value:
    """The `f32` that the bits of a narrow float stand for. Any other number stays as it is."""
    match get_element_type_or_self(type).name:
        case "f16":
            return value.cast("bitcast", F16).cast("fpext", F32)
        case "bf16":
            return (value.resize(I32, signed=False) << 16).cast("bitcast", F32)
        case _:
            return value


def round_to(value: Value, type: Attribute) -> Value:
    """An `f32` or an `f64` as the nearest value of a float type, rounded once."""
    name = get_element_type_or_self(type).name
    if name in ("f32", "f64"):
        return value.cast("fpext", F64) if name == "f64" else value.cast("fptrunc", F32)
    if value.element == F64:
        value = _round_to_odd(value)
    if name == "f16":
        return value.cast("fptrunc", F16).bits()
    bits = value.bits()
    rounded = bits + (bits >> 16 & 1) + 0x7FFF
    return (value.ne(value).select(bits | 1 << 22, rounded) >> 16).resize(I16)


def _round_to_odd(value: Value) -> Value:
    """An `f32` whose last bit tells that it is inexact, which makes rounding twice safe."""
    nearest = value.cast("fptrunc", F32)
    back, bits = nearest.cast("fpext", F64), nearest.bits()
    truncated = bits - _count(abs(back) > abs(value), bits)
    return (truncated | _count(back.ne(value), bits)).cast("bitcast", F32)


_MOVES: list[Callable[[Value, Value, Value], Value]] = [
    lambda x, nearest, other: other < nearest,
    lambda x, nearest, other: other > nearest,
    lambda x, nearest, other: abs(other) < abs(nearest),
    lambda x, nearest, other: (x - nearest).eq(other - x) & (abs(other) > abs(x)),
]
"""When the other neighbour is taken: downward, upward, toward zero, and to nearest away."""


def round_in_mode(value: Value, type: Attribute, mode: int) -> Value:
    rounded = round_to(value, type)
    if not mode:
        return rounded

    def exact(narrow: Value) -> Value:
        return widen(narrow, type).cast("fpext", F64)

    x, nearest, bits = value.cast("fpext", F64), exact(rounded), rounded.bits()
    other = (abs(nearest) > abs(x)).select(bits - 1, bits + 1).cast("bitcast", rounded.element)
    moves = x.compare("one", nearest) & _MOVES[mode - 1](x, nearest, exact(other))
    return moves.select(other, rounded)


def fused_multiply_add(a: Value, b: Value, c: Value, type: Attribute) -> Value:
    """For a narrow type, an `f64` that rounds to it as the exact value does."""
    if get_element_type_or_self(type).name in ("f32", "f64"):
        return a.intrinsic("fma", b, c)
    a, b, c = (x.cast("fpext", F64) for x in (a, b, c))
    product = a * b
    total = product + c
    part = total - product
    error = (product - (total - part)) + (c - part)
    bits = total.bits()
    odd = (bits - _count((error.bits() ^ bits) < 0, bits)) | 1
    return (abs(error) > 0).select(odd, bits).cast("bitcast", F64)


def from_library(name: str, *operands: Value) -> Value:
    """A function of the C library, called on each lane."""
    first = operands[0]
    if not first.lanes:
        return first.builder.call(name + "f" * (first.type == F32), first.type, *operands)
    result = first
    for lane in range(first.lanes):
        result = result.with_lane(lane, from_library(name, *(x.lane(lane) for x in operands)))
    return result
