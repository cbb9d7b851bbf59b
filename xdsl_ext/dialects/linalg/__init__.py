"""The linalg dialect of MLIR 22, without packing and Winograd ops."""

from xdsl.dialects.linalg import Linalg

DIALECT = Linalg
