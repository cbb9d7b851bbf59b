"""The dialects that this package adds to xDSL or puts in the place of its own."""

NAMES = (
    "affine",
    "linalg",
    "scf",
    "tensor",
    "transform",
)
"""Each is a module of this package whose `DIALECT` is the dialect of that name."""
