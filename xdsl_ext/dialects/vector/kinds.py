"""The `arith` op that each combining kind of a reduction stands for, and its identity."""

from collections.abc import Callable, Collection
from math import inf, isinf, nan

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType
from xdsl.dialects.utils import FastMathFlag
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.floats import from_bits
from xdsl_ext.dialects.folding import constant_like, width_of

_ON_FLOATS: dict[Kind, type[Operation]] = {
    Kind.ADD: arith.AddfOp,
    Kind.MUL: arith.MulfOp,
    Kind.MAXIMUMF: arith.MaximumfOp,
    Kind.MAXNUMF: arith.MaxnumfOp,
    Kind.MINIMUMF: arith.MinimumfOp,
    Kind.MINNUMF: arith.MinnumfOp,
}
_ON_INTEGERS: dict[Kind, type[Operation]] = {
    Kind.ADD: arith.AddiOp,
    Kind.MUL: arith.MuliOp,
    Kind.AND: arith.AndIOp,
    Kind.OR: arith.OrIOp,
    Kind.XOR: arith.XOrIOp,
    Kind.MAXSI: arith.MaxSIOp,
    Kind.MAXUI: arith.MaxUIOp,
    Kind.MINSI: arith.MinSIOp,
    Kind.MINUI: arith.MinUIOp,
}
_KINDS: dict[type, Kind] = {
    op: kind for table in (_ON_FLOATS, _ON_INTEGERS) for kind, op in table.items()
}


def combiner_of(kind: Kind, type: Attribute) -> Callable[..., Operation] | None:
    """The op that combines two values of a scalar or vector type; None if the kind has none."""
    is_float = isinstance(get_element_type_or_self(type), AnyFloat)
    return (_ON_FLOATS if is_float else _ON_INTEGERS).get(kind)


def kind_of(op: object) -> Kind | None:
    """The kind that does what this op does, if there is one."""
    return _KINDS.get(type(op))


def identity_of(
    kind: Kind, type: Attribute, fastmath: Collection[FastMathFlag] = ()
) -> Attribute | None:
    """The scalar that leaves any other as it is, bit for bit: that of a sum of floats is -0.0.

    It is no NaN or infinity that `fastmath` rules out. None if the type has no such constant.
    """
    if isinstance(type, IntegerType | IndexType):
        least = -(1 << width_of(type)) // 2
        integers = {
            Kind.MUL: 1,
            Kind.MAXSI: least,
            Kind.MINSI: ~least,
            Kind.AND: -1,
            Kind.MINUI: -1,
        }
        return constant_like(type, [integers.get(kind, 0)])
    if not isinstance(type, AnyFloat):
        return None
    if kind in (Kind.ADD, Kind.MUL):
        return constant_like(type, [-0.0 if kind is Kind.ADD else 1.0])
    infinity = constant_like(type, [inf])
    if not (isinstance(infinity, FloatAttr) and isinf(infinity.value.data)):
        return None
    if kind in (Kind.MAXNUMF, Kind.MINNUMF) and FastMathFlag.NO_NANS not in fastmath:
        return FloatAttr(nan, type)
    greatest = inf
    if FastMathFlag.NO_INFS in fastmath:
        greatest = from_bits(int.from_bytes(type.pack([inf]), "little") - 1, type)
    return FloatAttr(greatest if kind in (Kind.MINIMUMF, Kind.MINNUMF) else -greatest, type)
