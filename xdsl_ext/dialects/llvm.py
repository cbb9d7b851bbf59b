"""xDSL's `llvm`, with the elementwise intrinsics that exporters mix into `arith` and `math`."""

from typing import ClassVar

from xdsl.dialects import llvm
from xdsl.dialects.builtin import AnyFloatConstr, SignlessIntegerConstraint, VectorType
from xdsl.ir import Operation
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from xdsl_ext.compat.amend import extend

_FLOAT = AnyFloatConstr | VectorType.constr(AnyFloatConstr)
_INTEGER = SignlessIntegerConstraint | VectorType.constr(SignlessIntegerConstraint)


class _Intrinsic(IRDLOperation):
    assembly_format = "`(` operands `)` attr-dict `:` functional-type(operands, results)"
    traits = traits_def(Pure())


class _UnaryFloat(_Intrinsic):
    T: ClassVar = VarConstraint("T", _FLOAT)

    a = operand_def(T)
    res = result_def(T)
    fastmathFlags = prop_def(llvm.FastMathAttr, default_value=llvm.FastMathAttr(None))

    irdl_options = (ParsePropInAttrDict(),)


class _BinaryFloat(_Intrinsic):
    T: ClassVar = VarConstraint("T", _FLOAT)

    a = operand_def(T)
    b = operand_def(T)
    res = result_def(T)
    fastmathFlags = prop_def(llvm.FastMathAttr, default_value=llvm.FastMathAttr(None))

    irdl_options = (ParsePropInAttrDict(),)


class _UnaryInteger(_Intrinsic):
    T: ClassVar = VarConstraint("T", _INTEGER)

    a = operand_def(T)
    res = result_def(T)


class _BinaryInteger(_Intrinsic):
    T: ClassVar = VarConstraint("T", _INTEGER)

    a = operand_def(T)
    b = operand_def(T)
    res = result_def(T)


def _as_in_math(names: str) -> dict[str, str]:
    return {name: f"math.{name}" for name in names.split()}


_INTRINSICS: dict[type[_Intrinsic] | None, dict[str, str]] = {
    None: {  # xDSL defines these
        **_as_in_math("ceil copysign cos exp exp2 floor fma log log2 sin sqrt"),
        "fabs": "math.absf",
        "maxnum": "arith.maxnumf",
        "minnum": "arith.minnumf",
        "pow": "math.powf",
    },
    _UnaryFloat: {
        **_as_in_math("acos asin atan cosh log10 round roundeven sinh tan tanh trunc"),
        "nearbyint": "math.roundeven",
        "rint": "math.roundeven",
    },
    _BinaryFloat: {"atan2": "math.atan2", "maximum": "arith.maximumf", "minimum": "arith.minimumf"},
    _UnaryInteger: _as_in_math("ctpop"),
    _BinaryInteger: {s + pick: f"arith.{pick}{s}i" for s in "su" for pick in ("max", "min")},
}

EQUIVALENTS: dict[str, str] = {
    **{f"llvm.intr.{name}": op for table in _INTRINSICS.values() for name, op in table.items()},
    **{f"llvm.f{name}": f"arith.{name}f" for name in ("add", "div", "mul", "neg", "rem", "sub")},
}
"""By name, the op of `arith` or `math` that gives the same result from the same operands."""


def _define(base: type[_Intrinsic], name: str) -> type[Operation]:
    return irdl_op_definition(type(f"{name.title()}Op", (base,), {"name": f"llvm.intr.{name}"}))


DIALECT = extend(
    llvm.LLVM,
    [_define(base, name) for base, table in _INTRINSICS.items() if base for name in table],
)
