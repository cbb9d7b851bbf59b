"""MLIR's transform dialect. The names here are what a package needs to define a transform op."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from xdsl.dialects.transform import Transform
from xdsl.ir import Dialect

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.transform.base import (
    ATTRIBUTES,
    OPS,
    ChangesPayload,
    Consumes,
    Matcher,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.types import AnyHandle, OpHandle, Param, ValueHandle

__all__ = [
    "AnyHandle",
    "ChangesPayload",
    "Consumes",
    "Matcher",
    "OpHandle",
    "Param",
    "PatternsOp",
    "TransformOp",
    "ValueHandle",
    "transform_op",
]

FAMILIES = (
    "sequences",
    "named",
    "regions",
    "iteration",
    "isolation",
    "handles",
    "navigation",
    "matching",
    "predicates",
    "params",
    "debug",
    "cleanup",
    "fusion",
    "passes",
    "pdl",
    "structured",
    "consumers",
    "multisize",
    "packing",
    "padding",
    "reduction",
    "loop",
    "affine",
    "vectorization",
    "vector_patterns",
    "transfer_patterns",
    "folding_patterns",
    "bufferization",
    "testing",
)
"""The modules of this package that define ops."""


@cache
def _load_ops() -> None:
    for family in FAMILIES:
        import_module(f"{__name__}.{family}")
    for extension in entry_points(group="xdsl_ext.transform"):
        extension.load()


def __getattr__(name: str) -> Dialect:
    """`DIALECT`, made on demand because the packages that add ops to it import this one."""
    if name != "DIALECT":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _load_ops()
    return extend(Transform, OPS.values(), ATTRIBUTES)
