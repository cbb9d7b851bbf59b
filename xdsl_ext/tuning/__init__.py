"""Measuring how fast the variants of a program run, and searching for the fastest."""
