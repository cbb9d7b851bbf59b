"""xDSL's `bufferization`, with the ops that free memory."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import bufferization
from xdsl.dialects.builtin import (
    i1,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyInt,
    AttrSizedOperandSegments,
    IntVarConstraint,
    IRDLOperation,
    RangeOf,
    irdl_op_definition,
    operand_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import NoMemoryEffect

import xdsl_ext.compat.ops.bufferization  # noqa: F401  # pyright: ignore[reportUnusedImport]
from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.memref import ANY_MEMREF
from xdsl_ext.compat.ops.tensor import ANY_TENSOR
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.result_shapes import sized_by
from xdsl_ext.dialects.traits import Frees, Reads, Writes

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


attach(bufferization.AllocTensorOp, NoMemoryEffect(), sized_by("dynamic_sizes"))
attach(bufferization.MaterializeInDestinationOp, Writes("dest"), DestinationStyle("dest"))
attach(bufferization.ToTensorOp, Reads("memref"))

DIALECT = extend(bufferization.Bufferization, [DeallocOp, DeallocTensorOp])
