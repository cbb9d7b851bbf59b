"""xDSL's `scf`, with `forall` and `scope`."""

from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.irdl import traits_def
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend, extend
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


@amend(scf.YieldOp)
class Yield:
    """xDSL's list of its parents is closed."""

    traits = traits_def(
        *(
            _HasOneOfParents(ScopeOp, *trait.op_types) if isinstance(trait, HasParent) else trait
            for trait in scf.YieldOp.traits
        )
    )


DIALECT = extend(scf.Scf, [ForallOp, InParallelOp, ScopeOp], [])
