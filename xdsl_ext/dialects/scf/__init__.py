"""xDSL's `scf`, with `forall` and `scope`."""

from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.scf import branches, loops  # noqa: F401  # pyright: ignore[reportUnusedImport]
from xdsl_ext.dialects.scf.forall import ForallOp, InParallelOp
from xdsl_ext.dialects.scf.scope import ScopeOp

__all__ = ["DIALECT", "ForallOp", "InParallelOp", "ScopeOp"]


class _HasOneOfParents(HasParent):
    """`HasParent`, in MLIR's words."""

    def verify(self, op: Operation) -> None:
        if (parent := op.parent_op()) is not None and not isinstance(parent, self.op_types):
            names = ", ".join(sorted(op_type.name for op_type in self.op_types))
            raise VerifyException(f"'{op.name}' op expects parent op to be one of '{names}'")


def allow_yield_in(parent: type[Operation]) -> None:
    """`scf.yield` has a closed list of parents, in an object that its definition holds on to."""
    traits = scf.YieldOp.traits
    traits._traits = frozenset(  # pyright: ignore[reportPrivateUsage]
        _HasOneOfParents(parent, *trait.op_types) if isinstance(trait, HasParent) else trait
        for trait in traits
    )


allow_yield_in(ScopeOp)

DIALECT = extend(scf.Scf, [ForallOp, InParallelOp, ScopeOp], [])
