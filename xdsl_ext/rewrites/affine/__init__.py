"""
Rewrites of affine loop nests. What is legal is decided in `analysis.polyhedral`.

Importing anything from here loads isl.
"""
