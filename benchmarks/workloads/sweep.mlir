// Each element depends on two earlier ones, so neither loop can run as array operations.
func.func @entry(%a: memref<200x200xf64>) {
  affine.for %i = 1 to 200 {
    affine.for %j = 1 to 200 {
      %up = affine.load %a[%i - 1, %j] : memref<200x200xf64>
      %left = affine.load %a[%i, %j - 1] : memref<200x200xf64>
      %next = arith.subf %up, %left : f64
      affine.store %next, %a[%i, %j] : memref<200x200xf64>
    }
  }
  return
}
