"""Rewrites of `scf.for`, `scf.forall` and `affine.for` that need no dependence analysis."""
