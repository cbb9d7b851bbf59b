"""`linalg.generic`, and the two ops that belong in a structured op's body."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    i64,
)
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.amend import graft
from xdsl_ext.dialects.linalg.structured import LoopNest, StructuredOp
from xdsl_ext.dialects.linalg.syntax import (
    Clauses,
    parse_extra_attributes,
    parse_result_types,
)

_ITERATORS: dict[Attribute, Attribute] = {
    StringAttr(iterator): IteratorTypeAttr(iterator) for iterator in IteratorType
}


@graft(ops.GenericOp)
@irdl_op_definition
class GenericOp(StructuredOp, LinalgStructuredOperation):
    """A structured op that spells out its nest. xDSL builds and prints it."""

    name = "linalg.generic"

    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])
    doc = opt_prop_def(StringAttr)
    library_call = opt_prop_def(StringAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def get_outputs(self) -> Sequence[SSAValue]:
        return self.outputs

    def loop_nest(self) -> LoopNest:
        return LoopNest(
            tuple(map.data for map in self.indexing_maps),
            tuple(iterator.data for iterator in self.iterator_types),
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        traits = _parse_traits(parser)
        clauses = Clauses.parse(parser)
        clauses.attributes.update(traits | parse_extra_attributes(parser))
        return clauses.create(cls, parser.parse_region(), parse_result_types(parser))


def _parse_traits(parser: Parser) -> dict[str, Attribute]:
    """The leading dictionary, often an alias, whose iterators may be strings."""
    position = parser.pos
    dictionary = parser.parse_attribute()
    if not isinstance(dictionary, DictionaryAttr):
        parser.raise_error("expected a dictionary of attributes", position)
    traits = dict(dictionary.data)
    written = traits.get("iterator_types")
    if not isa(written, ArrayAttr):
        parser.raise_error("expected 'iterator_types' array attribute", position)
    iterators = [_ITERATORS.get(iterator, iterator) for iterator in written]
    for iterator in iterators:
        if not isinstance(iterator, IteratorTypeAttr):
            parser.raise_error(f"unexpected iterator_type ({iterator})", position)
    traits["iterator_types"] = ArrayAttr(iterators)
    in_order = GenericOp.get_irdl_definition().properties
    return {name: traits[name] for name in in_order if name in traits} | traits


@graft(ops.YieldOp)
@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Gives the new element of each output. The parent checks the types."""

    name = "linalg.yield"

    traits = traits_def(IsTerminator())

    def verify_(self) -> None:
        parent = self.parent_op()
        if parent is None or parent.name == "memref_stream.generic":  # xDSL's own dialect
            return
        if not isinstance(parent, StructuredOp):
            raise VerifyException("expected parent op with LinalgOp interface")


@graft(ops.IndexOp)
@irdl_op_definition
class IndexOp(IRDLOperation):
    """The index of one of the parent's loops. The parent checks that it has it."""

    name = "linalg.index"

    dim = prop_def(IntegerAttr[i64])
    result = result_def(IndexType)

    assembly_format = "$dim attr-dict `:` type($result)"

    def verify_(self) -> None:
        if self.dim.value.data < 0:
            raise VerifyException("expected dim to be non-negative")
        if not isinstance(self.parent_op(), StructuredOp | None):
            raise VerifyException(
                "'linalg.index' expects parent op 'linalg.generic' or another "
                "parent op with LinalgOp interface"
            )
