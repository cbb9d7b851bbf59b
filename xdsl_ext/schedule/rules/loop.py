"""The rules of the transform ops on loops."""
