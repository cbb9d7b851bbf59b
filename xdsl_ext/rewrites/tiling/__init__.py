"""Splitting an op into tiles, and computing its producers tile by tile."""

# Each of these registers its kind of op with `as_tileable`.
from xdsl_ext.rewrites.tiling import outside, relayout, structured, unstructured

__all__ = ["outside", "relayout", "structured", "unstructured"]
