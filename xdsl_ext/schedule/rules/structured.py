"""The rules of the ops that tile and fuse structured ops."""
