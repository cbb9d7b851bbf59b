// One Jacobi step: sum each point's neighbours into a temporary, then copy it back.
func.func @entry(%A: memref<10xi32>) {
  %B = memref.alloc() : memref<10xi32>
  affine.for %i = 1 to 9 {
    %left = affine.load %A[%i - 1] : memref<10xi32>
    %right = affine.load %A[%i + 1] : memref<10xi32>
    %sum = arith.addi %left, %right : i32
    affine.store %sum, %B[%i] : memref<10xi32>
  }
  affine.for %i = 1 to 9 {
    %new = affine.load %B[%i] : memref<10xi32>
    affine.store %new, %A[%i] : memref<10xi32>
  }
  return
}
