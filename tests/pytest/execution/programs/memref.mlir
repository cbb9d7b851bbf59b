// Each function takes no argument, and returns what the comment above it says.

memref.global "private" constant @grid : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>

func.func private @new_grid() -> memref<2x3xi32> {
  %grid = memref.get_global @grid : memref<2x3xi32>
  %m = memref.alloc() : memref<2x3xi32>
  memref.copy %grid, %m : memref<2x3xi32> to memref<2x3xi32>
  return %m : memref<2x3xi32>
}

// [[9, 9, 3], [9, 5, 9]]
func.func @views_share_memory() -> memref<2x3xi32> {
  %m = func.call @new_grid() : () -> memref<2x3xi32>
  %nine = arith.constant 9 : i32
  %column = memref.subview %m[0, 2] [2, 1] [1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: 2>>
  affine.store %nine, %column[1] : memref<2xi32, strided<[3], offset: 2>>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<2x3xi32> into memref<6xi32>
  %tall = memref.expand_shape %flat [[0, 1]] output_shape [3, 2] : memref<6xi32> into memref<3x2xi32>
  affine.store %nine, %tall[1, 1] : memref<3x2xi32>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  affine.store %nine, %turned[1, 0] : memref<3x2xi32, strided<[1, 3]>>
  %any = memref.cast %m : memref<2x3xi32> to memref<?x?xi32>
  affine.store %nine, %any[0, 0] : memref<?x?xi32>
  return %m : memref<2x3xi32>
}

// 4, 3, 1, 6
func.func @metadata() -> (index, index, index, i32) {
  %m = func.call @new_grid() : () -> memref<2x3xi32>
  %part = memref.subview %m[1, 1] [1, 2] [1, 1] : memref<2x3xi32> to memref<1x2xi32, strided<[3, 1], offset: 4>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part : memref<1x2xi32, strided<[3, 1], offset: 4>> -> memref<i32>, index, index, index, index, index
  %odd = memref.reinterpret_cast %base to offset: [1], sizes: [3], strides: [2] : memref<i32> to memref<3xi32, strided<[2], offset: 1>>
  %x = affine.load %odd[2] : memref<3xi32, strided<[2], offset: 1>>
  return %offset, %strides#0, %strides#1, %x : index, index, index, i32
}

// 2, 1
func.func @bytes_seen_as_words() -> (i8, i8) {
  %bytes = memref.alloca() : memref<8xi8>
  %c4 = arith.constant 4 : index
  %words = memref.view %bytes[%c4][] : memref<8xi8> to memref<2xi16>
  %x = arith.constant 258 : i16
  affine.store %x, %words[1] : memref<2xi16>
  %low = affine.load %bytes[6] : memref<8xi8>
  %high = affine.load %bytes[7] : memref<8xi8>
  return %low, %high : i8, i8
}

// 1, 11, [[22, 2, 3], [4, 5, 6]]
func.func @atomics() -> (i32, i32, memref<2x3xi32>) {
  %m = func.call @new_grid() : () -> memref<2x3xi32>
  %c0 = arith.constant 0 : index
  %ten = arith.constant 10 : i32
  %a = memref.atomic_rmw addi %ten, %m[%c0, %c0] : (i32, memref<2x3xi32>) -> i32
  %b = memref.generic_atomic_rmw %m[%c0, %c0] : memref<2x3xi32> {
  ^bb0(%old: i32):
    %new = arith.addi %old, %old : i32
    memref.atomic_yield %new : i32
  }
  return %a, %b, %m : i32, i32, memref<2x3xi32>
}

// [[1, 2, 3], [4, 5, 6]], [[2, 4, 6], [8, 10, 12]]
func.func @between_tensors_and_buffers() -> (tensor<2x3xi32>, memref<2x3xi32>) {
  %m = func.call @new_grid() : () -> memref<2x3xi32>
  %t = bufferization.to_tensor %m restrict : memref<2x3xi32> to tensor<2x3xi32>
  %copy = bufferization.alloc_tensor() copy(%t) : tensor<2x3xi32>
  %twice = arith.addi %t, %copy : tensor<2x3xi32>
  %out = bufferization.clone %m : memref<2x3xi32> to memref<2x3xi32>
  bufferization.materialize_in_destination %twice in writable %out : (tensor<2x3xi32>, memref<2x3xi32>) -> ()
  return %copy, %out : tensor<2x3xi32>, memref<2x3xi32>
}
