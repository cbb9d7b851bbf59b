"""Structured ops as whole-array operations, seen only as maps, iterators and a body."""
