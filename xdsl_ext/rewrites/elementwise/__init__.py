"""Fusion of elementwise linalg ops on tensors, and the rewrites that clear the way for it."""
