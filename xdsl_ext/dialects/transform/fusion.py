"""The sets of patterns that fuse elementwise linalg ops."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, opt_prop_def

from xdsl_ext.dialects.transform.base import transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.syntax import flag


@transform_op
class EraseUnnecessaryInputsPatternsOp(PatternsOp):
    """In `apply_patterns`, merges the equal inputs of a `linalg.generic` and removes unread ones.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.erase_unnecessary_inputs"


@transform_op
class FuseElementwiseOpsPatternsOp(PatternsOp):
    """In `apply_patterns`, stands for the patterns of the pass `linalg-fuse-elementwise-ops`.

    The attributes `fuse_named`, `multi_use` and `no_recompute` are the options of the pass. It
    consumes nothing, returns nothing, and never fails. MLIR does not have this op.
    """

    name = "transform.apply_patterns.linalg.fuse_elementwise_ops"

    fuse_named = opt_prop_def(UnitAttr)
    multi_use = opt_prop_def(UnitAttr)
    no_recompute = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)

    def __init__(
        self, *, fuse_named: bool = False, multi_use: bool = False, no_recompute: bool = False
    ) -> None:
        properties = {
            "fuse_named": flag(fuse_named),
            "multi_use": flag(multi_use),
            "no_recompute": flag(no_recompute),
        }
        IRDLOperation.__init__(self, properties=properties)
