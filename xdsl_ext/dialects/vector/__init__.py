"""xDSL's `vector`, with the common ops that it lacks."""

from xdsl.dialects import vector

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.vector import PunctuationAttr
from xdsl_ext.dialects.vector.masking import GatherOp, MaskOp, YieldOp
from xdsl_ext.dialects.vector.products import (
    ContractionOp,
    IteratorTypeAttr,
    MultiReductionOp,
    OuterProductOp,
)
from xdsl_ext.dialects.vector.shaping import (
    ConstantMaskOp,
    ExtractStridedSliceOp,
    FromElementsOp,
    InsertStridedSliceOp,
    ShapeCastOp,
    StepOp,
    TransposeOp,
    TypeCastOp,
    VectorScaleOp,
)

DIALECT = extend(
    vector.Vector,
    [
        ConstantMaskOp,
        ContractionOp,
        ExtractStridedSliceOp,
        FromElementsOp,
        GatherOp,
        InsertStridedSliceOp,
        MaskOp,
        MultiReductionOp,
        OuterProductOp,
        ShapeCastOp,
        StepOp,
        TransposeOp,
        TypeCastOp,
        VectorScaleOp,
        YieldOp,
    ],
    [IteratorTypeAttr, PunctuationAttr],
)
