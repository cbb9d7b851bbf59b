"""Transform ops that tile and fuse structured ops."""
