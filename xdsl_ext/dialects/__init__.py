"""The dialects that this package adds to xDSL or puts in the place of its own."""

from functools import cache
from importlib.metadata import entry_points

NAMES = (
    "affine",
    "arith",
    "bufferization",
    "cf",
    "dlti",
    "func",
    "gpu",
    "index",
    "linalg",
    "llvm",
    "math",
    "memref",
    "ml_program",
    "scf",
    "shape",
    "tensor",
    "transform",
    "vector",
)
"""Each is a module of this package whose `DIALECT` is the dialect of that name."""


@cache
def load_extensions() -> None:
    """Import the modules in which other packages give their ops rules and interfaces."""
    for extension in entry_points(group="xdsl_ext.extensions"):
        extension.load()
