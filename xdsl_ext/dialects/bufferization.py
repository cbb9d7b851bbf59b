"""xDSL's `bufferization`, with the ops that free memory."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import bufferization
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyInt,
    AttrSizedOperandSegments,
    IntVarConstraint,
    IRDLOperation,
    ParsePropInAttrDict,
    RangeOf,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import NoMemoryEffect

from xdsl_ext.compat.amend import amend, extend
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.result_shapes import sized_by
from xdsl_ext.dialects.shapes import ANY_MEMREF, ANY_TENSOR, verify_same_contents
from xdsl_ext.dialects.traits import Frees, Reads, Writes


@amend(bufferization.AllocTensorOp)
class AllocTensor:
    """xDSL's has no memory space."""

    memory_space = opt_prop_def()

    irdl_options = (ParsePropInAttrDict(),)


attach(bufferization.AllocTensorOp, NoMemoryEffect(), sized_by("dynamic_sizes"))


@amend(bufferization.CloneOp)
class Clone:
    """xDSL's takes only buffers without a layout or a memory space."""

    input = operand_def(ANY_MEMREF)
    output = result_def(ANY_MEMREF)

    verify_ = verify_same_contents


@amend(bufferization.ToTensorOp)
class ToTensor:
    """xDSL's takes only buffers without a layout or a memory space."""

    memref = operand_def(ANY_MEMREF)
    tensor = result_def(ANY_TENSOR)

    verify_ = verify_same_contents


attach(bufferization.ToTensorOp, Reads("memref"))


@amend(bufferization.ToBufferOp)
class ToBuffer:
    """xDSL's takes only buffers without a layout or a memory space."""

    tensor = operand_def(ANY_TENSOR)
    memref = result_def(ANY_MEMREF)

    assembly_format = """
        $tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($memref)
    """

    verify_ = verify_same_contents


@amend(bufferization.MaterializeInDestinationOp)
class MaterializeInDestination:
    """xDSL's takes only buffers without a layout or a memory space."""

    source = operand_def(ANY_TENSOR)
    dest = operand_def(ANY_TENSOR | ANY_MEMREF)
    result = opt_result_def(ANY_TENSOR)

    verify_ = verify_same_contents


attach(bufferization.MaterializeInDestinationOp, Writes("dest"), DestinationStyle("dest"))

WRITABLE = "bufferization.writable"
"""Marks a tensor argument whose buffer its function may write."""


@irdl_op_definition
class DeallocTensorOp(IRDLOperation):
    """Frees the buffer that will hold a tensor."""

    name = "bufferization.dealloc_tensor"

    tensor = operand_def(ANY_TENSOR)

    traits = traits_def(Frees("tensor"))

    assembly_format = "$tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue):
        super().__init__(operands=[tensor])


@irdl_op_definition
class DeallocOp(IRDLOperation):
    """Frees each memref whose condition holds, unless it shares memory with a retained one.

    Each result says whether a retained memref has so become the caller's to free.
    """

    name = "bufferization.dealloc"

    FREED: ClassVar = IntVarConstraint("FREED", AnyInt())
    RETAINED: ClassVar = IntVarConstraint("RETAINED", AnyInt())

    memrefs = var_operand_def(RangeOf(ANY_MEMREF).of_length(FREED))
    conditions = var_operand_def(RangeOf(i1).of_length(FREED))
    retained = var_operand_def(RangeOf(ANY_MEMREF).of_length(RETAINED))
    updated_conditions = var_result_def(RangeOf(i1).of_length(RETAINED))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Frees("memrefs"))

    assembly_format = """
        (` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)?
        (`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict
    """

    def __init__(
        self,
        memrefs: Sequence[SSAValue],
        conditions: Sequence[SSAValue],
        retained: Sequence[SSAValue] = (),
    ):
        super().__init__(
            operands=[memrefs, conditions, retained], result_types=[[i1] * len(retained)]
        )


DIALECT = extend(bufferization.Bufferization, [DeallocOp, DeallocTensorOp])
