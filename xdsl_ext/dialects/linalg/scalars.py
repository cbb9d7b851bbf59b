"""The ops that a named op's body uses for each function and element type.

Every function here adds ops through xDSL's implicit builder, and raises
`VerifyException` for types that have no such op.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, complex, math
from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    FloatAttr,
    IndexType,
    IntegerType,
    Signedness,
    i1,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

Build = Callable[..., Operation]


class Function(NamedTuple):
    arity: int
    on_float: Build | None
    on_integer: Build | None = None
    on_bool: Build | None = None
    on_complex: Build | None = None

    def on(self, type: Attribute) -> Build | None:
        if isinstance(type, AnyFloat):
            return self.on_float
        if _integer_width(type):
            return self.on_bool if type == i1 else self.on_integer
        return self.on_complex if _part_type(type) else None


def _reciprocal(x: SSAValue[AnyFloat]) -> Operation:
    return arith.DivfOp(arith.ConstantOp(FloatAttr(1.0, x.type)), x)


def _square(x: SSAValue) -> Operation:
    return arith.MulfOp(x, x)


FUNCTIONS = {
    "exp": Function(1, math.ExpOp),
    "log": Function(1, math.LogOp),
    "abs": Function(1, math.AbsFOp),
    "ceil": Function(1, math.CeilOp),
    "floor": Function(1, math.FloorOp),
    "negf": Function(1, arith.NegfOp),
    "reciprocal": Function(1, _reciprocal),
    "round": Function(1, math.RoundOp),
    "sqrt": Function(1, math.SqrtOp),
    "rsqrt": Function(1, math.RsqrtOp),
    "square": Function(1, _square),
    "tanh": Function(1, math.TanhOp),
    "erf": Function(1, math.ErfOp),
    "add": Function(2, arith.AddfOp, arith.AddiOp, arith.OrIOp, complex.AddOp),
    "sub": Function(2, arith.SubfOp, arith.SubiOp, None, complex.SubOp),
    "mul": Function(2, arith.MulfOp, arith.MuliOp, arith.AndIOp, complex.MulOp),
    "div": Function(2, arith.DivfOp, arith.DivSIOp, None, complex.DivOp),
    "div_unsigned": Function(2, None, arith.DivUIOp),
    "max_signed": Function(2, arith.MaximumfOp, arith.MaxSIOp, arith.MaxSIOp),
    "min_signed": Function(2, arith.MinimumfOp, arith.MinSIOp, arith.MinSIOp),
    "max_unsigned": Function(2, None, arith.MaxUIOp),
    "min_unsigned": Function(2, None, arith.MinUIOp),
    "powf": Function(2, math.PowFOp),
    "select": Function(3, arith.SelectOp),
}


def call(name: str, arguments: Sequence[SSAValue]) -> SSAValue:
    """Apply one of `FUNCTIONS`."""
    types = [argument.type for argument in arguments]
    expected = [types[-1]] * len(types)
    build = FUNCTIONS[name].on(types[-1])
    if name == "select":
        expected[0], build = i1, arith.SelectOp
    if build is None or types != expected:
        listed = ", ".join(f"'{type}'" for type in types)
        raise VerifyException(f"unsupported operation: {name} on {listed}")
    return build(*arguments).results[0]


def convert(value: SSAValue, target: Attribute, unsigned: bool = False) -> SSAValue:
    """The value as a `target`, with integers on either side read as `unsigned` says."""
    source = value.type
    if source == target:
        return value
    if part := _part_type(target):
        if _part_type(source):
            parts = complex.ReOp(value).result, complex.ImOp(value).result
            real, imaginary = (convert(value, part) for value in parts)
        else:
            real = convert(value, part, unsigned)
            imaginary = arith.ConstantOp(FloatAttr(0.0, part))
        return complex.CreateOp(real, imaginary, ComplexType(part)).complex
    if build := _conversion(source, target, unsigned):
        return build(value, target).results[0]
    raise VerifyException(f"could not cast operand of type '{source}' to '{target}'")


def _conversion(source: Attribute, target: Attribute, unsigned: bool) -> Build | None:
    from_width, to_width = _integer_width(source), _integer_width(target)
    if from_width and to_width:
        extend = arith.ExtUIOp if unsigned else arith.ExtSIOp
        return extend if from_width < to_width else arith.TruncIOp
    if isinstance(source, IndexType) and to_width:
        return arith.IndexCastOp
    if from_width and isinstance(target, AnyFloat):
        return arith.UIToFPOp if unsigned else arith.SIToFPOp
    if isinstance(source, AnyFloat) and to_width:
        return arith.FPToUIOp if unsigned else arith.FPToSIOp
    if isinstance(source, AnyFloat) and isinstance(target, AnyFloat):
        growth = target.bitwidth - source.bitwidth
        return arith.ExtFOp if growth > 0 else arith.TruncFOp if growth < 0 else None
    return None


def _integer_width(type: Attribute) -> int | None:
    """The width of a signless integer type, the only kind that `arith` takes."""
    if isa(type, IntegerType) and type.signedness.data == Signedness.SIGNLESS:
        return type.bitwidth
    return None


def _part_type(type: Attribute) -> AnyFloat | None:
    """The type of both parts of a complex type."""
    if isa(type, ComplexType) and isinstance(type.element_type, AnyFloat):
        return type.element_type
    return None
