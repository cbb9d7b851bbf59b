"""xDSL's `vector` ops that load and store."""

from collections.abc import Callable
from typing import Any, cast

from xdsl.dialects import vector
from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, VectorType, i1
from xdsl.ir import Operation
from xdsl.irdl import ParsePropInAttrDict, opt_prop_def
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.literals import rereading
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.traits import Reads, Writes


@amend(vector.LoadOp, vector.StoreOp, vector.MaskedLoadOp, vector.MaskedStoreOp)
class Access:
    """xDSL's have no alignment."""

    alignment = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)


@amend(vector.LoadOp, vector.StoreOp)
class PlainAccess(vector.LoadOp):
    """xDSL refuses a memref of vectors."""

    def verify_(self) -> None:
        assert isa(self.base.type, MemRefType)
        moved = (self.results or self.operands)[0].type
        if self.base.type.element_type not in (moved, get_element_type_or_self(moved)):
            raise VerifyException("MemRef element type should match the Vector element type.")
        if self.base.type.get_num_dims() != len(self.indices):
            raise VerifyException("Expected an index for each dimension.")


attach((vector.LoadOp, vector.MaskedLoadOp), Reads("base"))
attach((vector.StoreOp, vector.MaskedStoreOp), Writes("base"))


_ONE_LANE = VectorType(i1, [1])
_resolve_attrs = vector.VectorTransferOperation.resolve_attrs
_verify_transfer = vector.VectorTransferOperation.verify_op


@amend(vector.VectorTransferOperation)
class Transfer:
    """The mask of a transfer of one element is a `vector<i1>` in xDSL, and has one lane in MLIR."""

    @staticmethod
    def resolve_attrs(parser: Parser, *arguments: Any) -> tuple[Any, ...]:
        *before, mask, position = arguments
        _, map, in_bounds = cast(Any, _resolve_attrs)(parser, *before, None, position)
        if mask is not None and not map.data.used_dims():
            known = parser.ssa_values.get(mask.operand_name, ())
            if all(value.type != VectorType(i1, []) for value in known):
                return parser.resolve_operand(mask, _ONE_LANE), map, in_bounds
        return _resolve_attrs(parser, *arguments)

    @staticmethod
    def verify_op(op: Any, array: Any, moved: Any, mask: Any, inferred: Any, *rest: Any) -> None:
        is_single = mask == _ONE_LANE and not inferred.get_shape()
        _verify_transfer(op, array, moved, mask, mask if is_single else inferred, *rest)


def _keeping_attributes(parse: Callable[[Parser], Operation]) -> Callable[[Parser], Operation]:
    def parse_all(parser: Parser) -> Operation:
        start = parser.pos
        op = parse(parser)
        text = parser.lexer.input.content
        if (brace := text.find("{", start, text.index(":", start))) >= 0:
            with rereading(parser, brace):
                written = parser.parse_optional_attr_dict()
            op.attributes |= {k: v for k, v in written.items() if k not in op.properties}
        return op

    return parse_all


@amend(vector.TransferReadOp)
class TransferRead:
    """xDSL drops its attributes."""

    parse = staticmethod(_keeping_attributes(vector.TransferReadOp.parse))


@amend(vector.TransferWriteOp)
class TransferWrite:
    """xDSL drops its attributes."""

    parse = staticmethod(_keeping_attributes(vector.TransferWriteOp.parse))


attach(vector.TransferReadOp, Reads("source"))
attach(vector.TransferWriteOp, Writes("source"), DestinationStyle("source"))
