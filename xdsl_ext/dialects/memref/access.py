"""The `memref` ops that read or write elements."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import memref
from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, MemRefType
from xdsl.ir import Region, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    opt_prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, IsTerminator, Pure, SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.arith import ATOMIC_KINDS, AtomicKind
from xdsl_ext.dialects.interfaces import attach, invariant
from xdsl_ext.dialects.prefetch import Hints, PrefetchOperation
from xdsl_ext.dialects.shapes import ANY_MEMREF, verify_body, verify_indices, verify_same_contents
from xdsl_ext.dialects.syntax import enum_case
from xdsl_ext.dialects.traits import Reads, Writes


@amend(memref.LoadOp, memref.StoreOp)
class Access(memref.LoadOp):
    """xDSL's verifier raises a bare `Exception`."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        assert isinstance(self.memref.type, MemRefType)
        if len(self.indices) != self.memref.type.get_num_dims():
            raise VerifyException("expected an index for each dimension")


attach(memref.LoadOp, Reads("memref"))
attach(memref.StoreOp, Writes("memref"))


@amend(memref.CopyOp)
class Copy:
    """xDSL's has no custom syntax, and takes only ranked buffers."""

    source = operand_def(ANY_MEMREF)
    destination = operand_def(ANY_MEMREF)

    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"

    verify_ = verify_same_contents


attach(memref.CopyOp, Reads("source"), Writes("destination"))


@amend(memref.AtomicRMWOp)
class AtomicRMW:
    """xDSL has no custom syntax for it."""

    assembly_format = """
        custom<Case>($kind) $value `,` $memref `[` $indices `]` attr-dict
        `:` `(` type($value) `,` type($memref) `)` `->` type($result)
    """
    custom_directives = (enum_case(ATOMIC_KINDS),)


@invariant(memref.AtomicRMWOp)
def verify_atomic_rmw(op: memref.AtomicRMWOp) -> None:
    verify_indices(op.memref, op.indices)
    if not 0 <= op.kind.value.data < len(AtomicKind):
        raise VerifyException("has an unknown kind")


@irdl_op_definition
class AtomicYieldOp(IRDLOperation):
    """Gives the new value of the element in a `memref.generic_atomic_rmw`."""

    name = "memref.atomic_yield"

    value = operand_def()

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(GenericAtomicRMWOp), Pure()))

    assembly_format = "$value attr-dict `:` type($value)"

    def __init__(self, value: SSAValue):
        super().__init__(operands=[value])


@irdl_op_definition
class GenericAtomicRMWOp(IRDLOperation):
    """Replaces an element, in one step, by what the body makes of it."""

    name = "memref.generic_atomic_rmw"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    memref = operand_def(MemRefType.constr(ELEMENT))
    indices = var_operand_def(IndexType)
    result = result_def(ELEMENT)
    body = region_def("single_block")

    traits = traits_def(
        SingleBlockImplicitTerminator(AtomicYieldOp), Reads("memref"), Writes("memref")
    )

    assembly_format = "$memref `[` $indices `]` `:` type($memref) $body attr-dict"

    def __init__(self, memref: SSAValue, indices: Sequence[SSAValue], body: Region):
        element = get_element_type_or_self(memref.type)
        super().__init__(operands=[memref, indices], result_types=[element], regions=[body])

    def verify_(self) -> None:
        verify_indices(self.memref, self.indices)
        verify_body(self.body, [self.result.type], [self.result.type])


@amend(memref.DmaStartOp)
class DmaStart:
    """xDSL's syntax is not MLIR's."""

    assembly_format = """
        $src `[` $src_indices `]` `,` $dest `[` $dest_indices `]` `,` $num_elements
        `,` $tag `[` $tag_indices `]` attr-dict `:` type($src) `,` type($dest) `,` type($tag)
    """


@irdl_op_definition
class PrefetchOp(PrefetchOperation):
    name = "memref.prefetch"

    assembly_format = """
        $memref `[` $indices `]` custom<Hints>($isWrite, $localityHint, $isDataCache)
        attr-dict `:` type($memref)
    """
    custom_directives = (Hints,)

    def verify_(self) -> None:
        verify_indices(self.memref, self.indices)
        self.verify_hints()
