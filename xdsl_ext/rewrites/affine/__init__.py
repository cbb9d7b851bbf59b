"""
Fusion of affine loop nests. What is legal and what pays is decided in `analysis.polyhedral`.

Importing anything from here loads isl.
"""
