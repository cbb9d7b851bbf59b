// jacobi.mlir with its loops merged as they stand. Each point now sees its left neighbour's new value.
func.func @entry(%A: memref<10xi32>) {
  affine.for %i = 1 to 9 {
    %left = affine.load %A[%i - 1] : memref<10xi32>
    %right = affine.load %A[%i + 1] : memref<10xi32>
    %sum = arith.addi %left, %right : i32
    affine.store %sum, %A[%i] : memref<10xi32>
  }
  return
}
