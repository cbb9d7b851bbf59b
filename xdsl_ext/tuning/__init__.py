"""Measuring how fast the variants of a program run."""
