"""The `arith` op that each combining kind of a reduction stands for."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation
from xdsl.utils.type import get_element_type_or_self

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
