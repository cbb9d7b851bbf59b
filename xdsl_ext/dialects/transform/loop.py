"""Transform ops on loops."""
