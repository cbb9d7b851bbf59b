// RUN: ROUNDTRIP

// CHECK-LABEL: @bufferization
// CHECK: bufferization.alloc_tensor(%n) {memory_space = 1 : i64} : tensor<?xf32>
// CHECK: bufferization.to_buffer %t read_only {tag} : tensor<4xf32> to memref<4xf32, strided<[?], offset: ?>>
// CHECK: bufferization.dealloc (%c, %m : memref<?xf32>, memref<4xf32, strided<[?], offset: ?>>) if (%b, %b) retain (%c : memref<?xf32>)
func.func @bufferization(%t: tensor<4xf32>, %n: index, %b: i1) {
  %a = bufferization.alloc_tensor(%n) {memory_space = 1 : i64} : tensor<?xf32>
  %d = bufferization.alloc_tensor() copy(%t) : tensor<4xf32>
  %m = bufferization.to_buffer %t read_only {tag} : tensor<4xf32> to memref<4xf32, strided<[?], offset: ?>>
  %u = bufferization.to_tensor %m restrict writable : memref<4xf32, strided<[?], offset: ?>> to tensor<4xf32>
  %c = bufferization.clone %m : memref<4xf32, strided<[?], offset: ?>> to memref<?xf32>
  bufferization.materialize_in_destination %t in restrict writable %m : (tensor<4xf32>, memref<4xf32, strided<[?], offset: ?>>) -> ()
  %v = bufferization.materialize_in_destination %t in %a : (tensor<4xf32>, tensor<?xf32>) -> tensor<?xf32>
  %k = bufferization.dealloc (%c, %m : memref<?xf32>, memref<4xf32, strided<[?], offset: ?>>) if (%b, %b) retain (%c : memref<?xf32>)
  bufferization.dealloc
  bufferization.dealloc_tensor %a : tensor<?xf32>
  return
}
