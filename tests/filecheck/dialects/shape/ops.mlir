// RUN: ROUNDTRIP

// CHECK-LABEL: @shapes
// CHECK: shape.shape_of %t : tensor<?x4xf32> -> tensor<?xindex>
// CHECK: shape.to_extent_tensor %s : tensor<?xindex> -> tensor<2xindex>
func.func @shapes(%t: tensor<?x4xf32>) {
  %s = shape.shape_of %t : tensor<?x4xf32> -> tensor<?xindex>
  %e = shape.to_extent_tensor %s : tensor<?xindex> -> tensor<2xindex>
  return
}
