// unsharp_mask.mlir fused by hand: three rows of the first blur roll through a small buffer.
func.func @entry(%img: memref<2048x2048xf32>, %out: memref<2048x2048xf32>) {
  %third = arith.constant 0.333333343 : f32
  %gain = arith.constant 1.5 : f32
  %bx = memref.alloc() : memref<3x2048xf32>
  %by = memref.alloc() : memref<1x1xf32>
  %detail = memref.alloc() : memref<1x1xf32>
  affine.for %i = 0 to 2046 {
    affine.for %j = 1 to 2047 {
      %a = affine.load %img[%i + 1, %j - 1] : memref<2048x2048xf32>
      %b = affine.load %img[%i + 1, %j] : memref<2048x2048xf32>
      %c = affine.load %img[%i + 1, %j + 1] : memref<2048x2048xf32>
      %s = arith.addf %a, %b : f32
      %t = arith.addf %s, %c : f32
      %r = arith.mulf %t, %third : f32
      affine.store %r, %bx[(%i + 1) mod 3, %j] : memref<3x2048xf32>
    }
    affine.if affine_set<(i) : (i - 2 >= 0)>(%i) {
      affine.for %j = 2 to 2046 {
        %a = affine.load %bx[(%i - 1) mod 3, %j] : memref<3x2048xf32>
        %b = affine.load %bx[%i mod 3, %j] : memref<3x2048xf32>
        %c = affine.load %bx[(%i + 1) mod 3, %j] : memref<3x2048xf32>
        %s = arith.addf %a, %b : f32
        %t = arith.addf %s, %c : f32
        %r = arith.mulf %t, %third : f32
        affine.store %r, %by[0, 0] : memref<1x1xf32>
        %pixel = affine.load %img[%i, %j] : memref<2048x2048xf32>
        %blurred = affine.load %by[0, 0] : memref<1x1xf32>
        %d = arith.subf %pixel, %blurred : f32
        affine.store %d, %detail[0, 0] : memref<1x1xf32>
        %again = affine.load %img[%i, %j] : memref<2048x2048xf32>
        %edge = affine.load %detail[0, 0] : memref<1x1xf32>
        %boost = arith.mulf %edge, %gain : f32
        %sharp = arith.addf %again, %boost : f32
        affine.store %sharp, %out[%i, %j] : memref<2048x2048xf32>
      }
    }
  }
  memref.dealloc %bx : memref<3x2048xf32>
  memref.dealloc %by : memref<1x1xf32>
  memref.dealloc %detail : memref<1x1xf32>
  return
}
