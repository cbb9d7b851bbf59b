"""The passes: each holds its options and calls a rewrite."""
