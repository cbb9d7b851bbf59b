"""The transform op that turns tensors into memrefs."""

from enum import IntEnum

from xdsl.dialects.builtin import BoolAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import ChangesPayload, Consumes, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import Case, CaseOf
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle

_FALSE, _TRUE = map(BoolAttr.from_bool, (False, True))


class LayoutMap(IntEnum):
    InferLayoutMap = 0
    IdentityLayoutMap = 1
    FullyDynamicLayoutMap = 2


@transform_op
class OneShotBufferizeOp(TransformOp):
    """Runs [one-shot bufferisation](bufferization.md) on each module or function.

    `bufferize_function_boundaries` and `allow_unknown_ops` are the options of the pass, and
    `memcpy_op` is `memref.copy` or `linalg.copy`. `allow_return_allocs_from_loops` and
    `check_parallel_regions` have no effect: both always hold.

    Consumes `target`, and returns the same ops. Fails silenceably, with that target unchanged, on
    an op that it cannot bufferise, on a function with `bufferize_function_boundaries`, with another
    layout than `IdentityLayoutMap`, and with `test_analysis_only`.
    """

    name = "transform.bufferization.one_shot_bufferize"

    target = operand_def(OpHandle)
    function_boundary_type_conversion = opt_prop_def(CaseOf(LayoutMap))
    allow_return_allocs_from_loops = prop_def(BoolAttr, default_value=_FALSE)
    allow_unknown_ops = prop_def(BoolAttr, default_value=_FALSE)
    bufferize_function_boundaries = prop_def(BoolAttr, default_value=_FALSE)
    dump_alias_sets = prop_def(BoolAttr, default_value=_FALSE)
    test_analysis_only = prop_def(BoolAttr, default_value=_FALSE)
    print_conflicts = prop_def(BoolAttr, default_value=_FALSE)
    check_parallel_regions = prop_def(BoolAttr, default_value=_TRUE)
    memcpy_op = prop_def(StringAttr, default_value=StringAttr("memref.copy"))
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "(`layout` `` `{` `` custom<Case>($function_boundary_type_conversion)^ `` `}`)? "
        "$target attr-dict `:` functional-type($target, results)"
    )
    custom_directives = (Case,)

    def __init__(self, target: SSAValue, *, function_boundaries: bool = False):
        properties = {"bufferize_function_boundaries": BoolAttr.from_bool(function_boundaries)}
        super().__init__(operands=[target], properties=properties, result_types=[ANY_OP])

    def verify_(self) -> None:
        if self.memcpy_op.data not in ("memref.copy", "linalg.copy"):
            raise VerifyException("unsupported memcpy op")
        for name in ("print_conflicts", "dump_alias_sets"):
            if self.properties.get(name) == _TRUE and not self.test_analysis_only:
                raise VerifyException(f"'{name}' requires 'test_analysis_only'")
