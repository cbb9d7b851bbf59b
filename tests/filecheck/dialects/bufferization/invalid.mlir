// RUN: INVALID

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{to have the same shape}}
  %0 = bufferization.to_tensor %m : memref<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{the same element type}}
  %0 = bufferization.to_buffer %t : tensor<4xf32> to memref<4xi32>
  return
}
