"""From loops on memrefs to LLVM IR: one rule for each op.

Whatever would multiply the number of xDSL ops is done here: unrolling vectors, expanding `exp`,
and inserting checks.
"""

from xdsl_ext.native.emitter import (  # noqa: F401
    control,  # pyright: ignore[reportUnusedImport]
    parallel,  # pyright: ignore[reportUnusedImport]
    transfers,  # pyright: ignore[reportUnusedImport]
    vectors,  # pyright: ignore[reportUnusedImport]
    views,  # pyright: ignore[reportUnusedImport]
)
from xdsl_ext.native.emitter.core import Arguments, Program
from xdsl_ext.native.emitter.functions import emit_program

__all__ = ["Arguments", "Program", "emit_program"]
