"""Cutting an op into tiles, and computing its producers tile by tile."""
