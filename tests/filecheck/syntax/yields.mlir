// RUN: ROUNDTRIP

// MLIR reads these attributes, but its own custom forms drop them.

// CHECK-LABEL: @attributes_of_yields
// CHECK: scf.yield {in_for}
// CHECK: scf.yield {in_else}
// CHECK: affine.yield {in_affine}
func.func @attributes_of_yields(%n: i32, %c: i1) {
  scf.for %i = %n to %n step %n : i32 {
    scf.yield {in_for}
  }
  scf.if %c {
  } else {
    scf.yield {in_else}
  }
  affine.for %i = 0 to 4 {
    affine.yield {in_affine}
  }
  return
}
