"""The dialects that this package adds to xDSL or puts in the place of its own."""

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
