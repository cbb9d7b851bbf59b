// Compares every dialect's `ops.mlir` with MLIR, as one file so that the tools start once.

// REQUIRES: mlir
// RUN: awk 'FNR == 1 && NR > 1 { print "// --" "---" } 1' %S/*/ops.mlir > %t.mlir
// RUN: MLIR_ROUNDTRIP_OF_TEMPORARY
