"""What MLIR's verifiers require of ops that xDSL defines and checks less strictly.

The rewrites and the interpreter rely on these. They are not part of the ops' own verifiers, so
that `xdsl-opt` goes on accepting what it does without this package.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from xdsl.ir import Operation

_DIALECTS = {"affine", "arith", "cf", "func", "memref", "scf", "tensor"}


def check_invariants(op: Operation) -> None:
    """Raise `VerifyException` if `op`, which has passed its own verifier, is invalid in MLIR."""
    if (dialect := op.name.partition(".")[0]) in _DIALECTS:
        _checker(dialect)(op)


@cache
def _checker(dialect: str) -> Callable[[Operation], None]:
    return import_module(f"{__name__}.{dialect}").check
