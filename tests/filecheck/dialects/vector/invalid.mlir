// RUN: INVALID

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{different number of elements}}
  %0 = vector.shape_cast %v : vector<4xf32> to vector<2x3xf32>
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{to lie within the vector}}
  %0 = vector.extract_strided_slice %v {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{the dimensions that are not reduced}}
  %0 = vector.multi_reduction <add>, %v, %v [0] : vector<4xf32> to vector<4xf32>
  return
}

// -----

func.func @f(%x: f32, %v: vector<4xf32>) {
  // expected-error @below {{an indexing map for each vector operand}}
  %0 = vector.contract {indexing_maps = [], iterator_types = []} %v, %v, %x : vector<4xf32>, vector<4xf32> into f32
  return
}
