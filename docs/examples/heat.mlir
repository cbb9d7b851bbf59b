// Thirty-two sweeps of a four-point average, back and forth between two grids.
func.func @entry(%A: memref<1500x1500xf64>, %B: memref<1500x1500xf64>) {
  affine.for %t = 0 to 16 {
    func.call @sweep(%A, %B) : (memref<1500x1500xf64>, memref<1500x1500xf64>) -> ()
    func.call @sweep(%B, %A) : (memref<1500x1500xf64>, memref<1500x1500xf64>) -> ()
  }
  return
}

func.func private @sweep(%old: memref<1500x1500xf64>, %new: memref<1500x1500xf64>) {
  %quarter = arith.constant 0.25 : f64
  affine.for %i = 1 to 1499 {
    affine.for %j = 1 to 1499 {
      %west = affine.load %old[%i, %j - 1] : memref<1500x1500xf64>
      %east = affine.load %old[%i, %j + 1] : memref<1500x1500xf64>
      %north = affine.load %old[%i - 1, %j] : memref<1500x1500xf64>
      %south = affine.load %old[%i + 1, %j] : memref<1500x1500xf64>
      %0 = arith.addf %west, %east : f64
      %1 = arith.addf %0, %north : f64
      %2 = arith.addf %1, %south : f64
      %3 = arith.mulf %2, %quarter : f64
      affine.store %3, %new[%i, %j] : memref<1500x1500xf64>
    }
  }
  return
}
