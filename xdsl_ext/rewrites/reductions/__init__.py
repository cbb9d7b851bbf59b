"""Splitting a reduction into partial results that are computed apart, and merged at the end."""
