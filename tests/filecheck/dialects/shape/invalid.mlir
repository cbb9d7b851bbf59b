// RUN: INVALID

func.func @f(%t: tensor<?x4xf32>) {
  // expected-error @below {{expects its result to be a 1D tensor of index values}}
  %0 = shape.shape_of %t : tensor<?x4xf32> -> tensor<1x2xindex>
  return
}
