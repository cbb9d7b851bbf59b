"""Rewrites that simplify IR: those behind `apply_cse`, `apply_dce`, `apply_licm` and patterns."""
