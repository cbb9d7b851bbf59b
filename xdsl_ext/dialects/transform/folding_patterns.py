"""The sets of patterns that fold away sizes of 1, views and slices."""

from xdsl_ext.dialects.transform.base import transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp


@transform_op
class UnitDimsViaReshapesOp(PatternsOp):
    """A `linalg.generic` loses its loops of one iteration, and its operands their sizes of 1.

    Tensors are collapsed and expanded, and memrefs get subviews. Pads and slices lose theirs too.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes"


@transform_op
class UnitDimsViaSlicesOp(PatternsOp):
    """As `fold_unit_extent_dims_via_reshapes`, with slices of tensors that drop sizes of 1.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices"


@transform_op
class TilingCanonicalizationOp(PatternsOp):
    """The canonicalization patterns, which make the sizes of whole tiles static.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.tiling_canonicalization"


@transform_op
class ForLoopCanonicalizationOp(PatternsOp):
    """Simplifies `affine.min`, `affine.max` and sizes by what the loops around them tell.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.scf.for_loop_canonicalization"


@transform_op
class ResolveDimsOp(PatternsOp):
    """Takes the size of a tensor or a memref from the op that decides it.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims"


@transform_op
class FoldMemrefAliasesOp(PatternsOp):
    """Loads, stores and subviews address the buffer behind a view.

    An element is followed through subviews and reshapes, and a vector through subviews.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.memref.fold_memref_alias_ops"


@transform_op
class MergeSlicesOp(PatternsOp):
    """A slice of a slice is one slice, and so is an insert of a tensor that an insert fills.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice"


@transform_op
class FoldSubsetsOp(PatternsOp):
    """Merges slices with each other, and with the vector transfers on them.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.fold_tensor_subset_ops"
