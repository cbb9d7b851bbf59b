"""xDSL's `scf`, with `forall` and `scope`."""

from xdsl.dialects import scf

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.scf import allow_yield_in
from xdsl_ext.dialects.scf.forall import ForallOp, InParallelOp
from xdsl_ext.dialects.scf.scope import ScopeOp

__all__ = ["DIALECT", "ForallOp", "InParallelOp", "ScopeOp"]

allow_yield_in(ScopeOp)

DIALECT = extend(scf.Scf, [ForallOp, InParallelOp, ScopeOp], [])
