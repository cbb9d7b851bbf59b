"""Running the iterations of a loop: one by one, or the independent ones as array operations."""
