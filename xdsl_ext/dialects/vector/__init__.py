"""xDSL's `vector`, with the common ops that it lacks."""

from xdsl.dialects import vector
from xdsl.traits import Pure

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.vector import PunctuationAttr
from xdsl_ext.dialects.interfaces import DestinationStyle, attach
from xdsl_ext.dialects.traits import Reads, SpeculatableIf, Writes
from xdsl_ext.dialects.vector import folders  # noqa: F401  # pyright: ignore[reportUnusedImport]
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

attach((vector.BitcastOp, vector.CreateMaskOp, vector.ReductionOp, vector.ShuffleOp), Pure())
attach((vector.ExtractOp, vector.InsertOp), SpeculatableIf(lambda op: not op.dynamic_position))
attach((vector.LoadOp, vector.MaskedLoadOp), Reads("base"))
attach((vector.StoreOp, vector.MaskedStoreOp), Writes("base"))
attach(vector.TransferReadOp, Reads("source"))
attach(vector.TransferWriteOp, Writes("source"), DestinationStyle("source"))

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
