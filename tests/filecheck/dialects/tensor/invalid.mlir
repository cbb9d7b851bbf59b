// RUN: INVALID

func.func @f() {
  // expected-error @below {{incorrect number of dynamic sizes, has 0, expected 1}}
  %0 = tensor.empty() : tensor<?xf32>
  return
}

// -----

func.func @f(%n: index, %t: tensor<4xf32>) {
  // expected-error @below {{incorrect number of indices: expected 1, got 2}}
  %0 = tensor.extract %t[%n, %n] : tensor<4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{size mismatch}}
  %0 = tensor.extract_slice %t[0] [2] [1] : tensor<4xf32> to tensor<3xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{slice along dimension 0 runs out-of-bounds: 4 >= 4}}
  %0 = tensor.insert_slice %t into %t[1] [4] [1] : tensor<4xf32> into tensor<4xf32>
  return
}

// -----

func.func @f(%tt: tensor<2x2xf32>) {
  // expected-error @below {{to be static value of 4}}
  %0 = tensor.collapse_shape %tt [[0, 1]] : tensor<2x2xf32> into tensor<5xf32>
  return
}

// -----

func.func @f(%x: f32, %t: tensor<4xf32>) {
  // expected-error @below {{does not match the inferred type}}
  %0 = tensor.pad %t low[1] high[1] {
  ^bb0(%a: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects its body to take (index)}}
  %0 = tensor.generate {
    tensor.yield %x : f32
  } : tensor<4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{are cast incompatible}}
  %0 = tensor.bitcast %t : tensor<4xf32> to tensor<4xi16>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %co: tensor<3x1xindex>) {
  // expected-error @below {{does not hold the slices}}
  %0 = tensor.gather %t[%co] gather_dims([0]) : (tensor<4xf32>, tensor<3x1xindex>) -> tensor<4xf32>
  return
}
