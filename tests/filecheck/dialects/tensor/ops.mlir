// RUN: ROUNDTRIP

// CHECK-LABEL: @creation
// CHECK: tensor.empty(%n) {tag} : tensor<?x2xf32>
// CHECK: tensor.generate %n {
// CHECK: } {tag} : tensor<3x?xindex>
func.func @creation(%n: index, %x: f32) {
  %0 = tensor.empty(%n) {tag} : tensor<?x2xf32>
  %1 = tensor.generate %n {
  ^bb0(%i: index, %j: index):
    tensor.yield %j : index
  } {tag} : tensor<3x?xindex>
  %2 = tensor.generate {
    tensor.yield %x : f32
  } : tensor<f32>
  %3 = tensor.splat %x[%n] : tensor<?xf32>
  %4 = tensor.from_elements %x, %x : tensor<2x1xf32>
  return
}

// -----

// CHECK-LABEL: @reshapes
// CHECK: tensor.rank %u : tensor<*xf32>
// CHECK: tensor.bitcast %t : tensor<?x4xf32> to tensor<?x4xui32>
// CHECK: tensor.reshape %u(%s) {tag} : (tensor<*xf32>, tensor<2xi32>) -> tensor<?x3xf32>
// CHECK: tensor.expand_shape %z [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
func.func @reshapes(%t: tensor<?x4xf32>, %u: tensor<*xf32>, %s: tensor<2xi32>, %d: tensor<?xindex>, %z: tensor<f32>, %n: index) {
  %0 = tensor.rank %u : tensor<*xf32>
  %1 = tensor.bitcast %t : tensor<?x4xf32> to tensor<?x4xui32>
  %2 = tensor.reshape %u(%s) {tag} : (tensor<*xf32>, tensor<2xi32>) -> tensor<?x3xf32>
  %3 = tensor.reshape %t(%d) : (tensor<?x4xf32>, tensor<?xindex>) -> tensor<*xf32>
  %4 = tensor.expand_shape %z [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %5 = tensor.collapse_shape %4 [] {tag} : tensor<1x1xf32> into tensor<f32>
  %6 = tensor.expand_shape %t [[0, 1], [2]] output_shape [%n, 2, 4] {tag} : tensor<?x4xf32> into tensor<?x2x4xf32>
  %7 = tensor.cast %u : tensor<*xf32> to tensor<2xf32>
  %8 = tensor.dim {tag} %u, %n : tensor<*xf32>
  %9 = tensor.concat dim(0) %t, %t : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<8x4xf32>
  return
}

// -----

// CHECK-LABEL: @padding
// CHECK: tensor.pad %t nofold low[%n, 0] high[1, 2] {
// CHECK: } : tensor<?x4xf32> to tensor<8x6xf32>
func.func @padding(%t: tensor<?x4xf32>, %n: index, %x: f32) {
  %0 = tensor.pad %t nofold low[%n, 0] high[1, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<?x4xf32> to tensor<8x6xf32>
  %1 = tensor.pad %t low[1, %n] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } {tag} : tensor<?x4xf32> to tensor<5x?xf32>
  return
}

// -----

// CHECK-LABEL: @coordinates
// CHECK: tensor.gather %t[%c] gather_dims([0]) : (tensor<8x4xf32>, tensor<3x1xindex>) -> tensor<3x4xf32>
// CHECK: tensor.scatter %g into %t[%c] scatter_dims([0]) unique {tag} :
func.func @coordinates(%t: tensor<8x4xf32>, %c: tensor<3x1xindex>) {
  %g = tensor.gather %t[%c] gather_dims([0]) : (tensor<8x4xf32>, tensor<3x1xindex>) -> tensor<3x4xf32>
  %h = tensor.gather %t[%c] gather_dims([1]) unique : (tensor<8x4xf32>, tensor<3x1xindex>) -> tensor<3x8x1xf32>
  %s = tensor.scatter %g into %t[%c] scatter_dims([0]) unique {tag} : (tensor<3x4xf32>, tensor<8x4xf32>, tensor<3x1xindex>) -> tensor<8x4xf32>
  return
}
