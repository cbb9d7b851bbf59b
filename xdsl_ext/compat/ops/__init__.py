"""Amendments that make xDSL's own ops accept what MLIR 22 writes, one module for each dialect."""
