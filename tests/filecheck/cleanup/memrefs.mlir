// RUN: xdsl-ext opt %s -p canonicalize | filecheck %s

// CHECK-LABEL: func.func @subviews
// CHECK:         %[[V:.*]] = memref.subview %m[3, 2] [1, 4] [1, 1] : memref<8x8xf32> to memref<4xf32, strided<[1], offset: 26>>
// CHECK-NEXT:    memref.load %[[V]]
func.func @subviews(%m: memref<8x8xf32>, %i: index) -> f32 {
  %c2 = arith.constant 2 : index
  %vague = memref.cast %m : memref<8x8xf32> to memref<?x?xf32>
  %a = memref.subview %vague[%c2, %c2] [4, 4] [1, 1] : memref<?x?xf32> to memref<4x4xf32, strided<[?, 1], offset: ?>>
  %b = memref.subview %a[1, 0] [1, 4] [1, 1] : memref<4x4xf32, strided<[?, 1], offset: ?>> to memref<4xf32, strided<[1], offset: ?>>
  %x = memref.load %b[%i] : memref<4xf32, strided<[1], offset: ?>>
  return %x : f32
}

// CHECK-LABEL: func.func @idle
// CHECK-NEXT:    func.return
func.func @idle(%m: memref<8xf32>, %i: index, %x: f32) {
  %a = memref.subview %m[%i] [2] [1] : memref<8xf32> to memref<2xf32, strided<[1], offset: ?>>
  %b = memref.subview %m[%i] [2] [1] : memref<8xf32> to memref<2xf32, strided<[1], offset: ?>>
  memref.copy %a, %b : memref<2xf32, strided<[1], offset: ?>> to memref<2xf32, strided<[1], offset: ?>>
  linalg.copy ins(%m : memref<8xf32>) outs(%m : memref<8xf32>)
  %unread = memref.alloc() : memref<8xf32>
  memref.copy %m, %unread : memref<8xf32> to memref<8xf32>
  memref.store %x, %unread[%i] : memref<8xf32>
  memref.dealloc %unread : memref<8xf32>
  return
}

// CHECK-LABEL: func.func @not_idle
// CHECK:         linalg.transpose
// CHECK:         %escapes = memref.alloc() : memref<4xf32>
// CHECK:         memref.store %x, %escapes
func.func @not_idle(%m: memref<2x2xf32>, %slot: memref<memref<?xf32>>, %i: index, %x: f32) {
  linalg.transpose ins(%m : memref<2x2xf32>) outs(%m : memref<2x2xf32>) permutation = [1, 0]
  %c4 = arith.constant 4 : index
  %escapes = memref.alloc(%c4) : memref<?xf32>
  memref.store %x, %escapes[%i] : memref<?xf32>
  memref.store %escapes, %slot[] : memref<memref<?xf32>>
  return
}

// CHECK-LABEL: func.func @reshapes
// CHECK-NEXT:    %flat = memref.collapse_shape %m {{.*}} : memref<2x3x4xf32> into memref<24xf32>
// CHECK-NEXT:    func.return %flat, %m
func.func @reshapes(%m: memref<2x3x4xf32>) -> (memref<24xf32>, memref<2x3x4xf32>) {
  %rows = memref.collapse_shape %m [[0, 1], [2]] : memref<2x3x4xf32> into memref<6x4xf32>
  %flat = memref.collapse_shape %rows [[0, 1]] : memref<6x4xf32> into memref<24xf32>
  %half = memref.expand_shape %flat [[0, 1]] output_shape [2, 12] : memref<24xf32> into memref<2x12xf32>
  %back = memref.expand_shape %half [[0], [1, 2]] output_shape [2, 3, 4] : memref<2x12xf32> into memref<2x3x4xf32>
  return %flat, %back : memref<24xf32>, memref<2x3x4xf32>
}
