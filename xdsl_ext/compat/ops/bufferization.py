"""xDSL's `bufferization` ops take only buffers without a layout or a memory space."""

from xdsl.dialects import bufferization
from xdsl.irdl import ParsePropInAttrDict, operand_def, opt_prop_def, opt_result_def, result_def

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.ops.memref import ANY_MEMREF, verify_same_contents
from xdsl_ext.compat.ops.tensor import ANY_TENSOR


@amend(bufferization.AllocTensorOp)
class AllocTensor:
    memory_space = opt_prop_def()

    irdl_options = (ParsePropInAttrDict(),)


@amend(bufferization.CloneOp)
class Clone:
    input = operand_def(ANY_MEMREF)
    output = result_def(ANY_MEMREF)

    verify_ = verify_same_contents


@amend(bufferization.ToTensorOp)
class ToTensor:
    memref = operand_def(ANY_MEMREF)
    tensor = result_def(ANY_TENSOR)

    verify_ = verify_same_contents


@amend(bufferization.ToBufferOp)
class ToBuffer:
    tensor = operand_def(ANY_TENSOR)
    memref = result_def(ANY_MEMREF)

    assembly_format = """
        $tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($memref)
    """

    verify_ = verify_same_contents


@amend(bufferization.MaterializeInDestinationOp)
class MaterializeInDestination:
    source = operand_def(ANY_TENSOR)
    dest = operand_def(ANY_TENSOR | ANY_MEMREF)
    result = opt_result_def(ANY_TENSOR)

    verify_ = verify_same_contents
