// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --verify-diagnostics | filecheck %s

// A register tile: the fill, the product and the bias meet in vectors, and only the result is stored.
// CHECK-LABEL: @register_tile
// CHECK:         %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : vector<2x8xf32>
// CHECK:         scf.forall
// CHECK-NOT:       vector.transfer
// CHECK:           %[[SUM:.*]] = scf.for {{.*}} = %[[ZERO]]) -> (vector<2x8xf32>)
// CHECK:             vector.transfer_read %a
// CHECK:             vector.transfer_read %b
// CHECK-COUNT-2:     vector.fma
// CHECK:             scf.yield
// CHECK-NOT:       vector.transfer
// CHECK:           %[[Y:.*]] = math.exp %[[SUM]]
// CHECK-NEXT:      vector.transfer_write %[[Y]]
!op = !transform.any_op
!t = tensor<16x16xf32>
func.func @register_tile(%a: !t, %b: !t, %e: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %z = linalg.fill ins(%zero : f32) outs(%e : !t) -> !t
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%z : !t) -> !t
  %y = linalg.exp ins(%p : !t) outs(%e : !t) -> !t
  return %y : !t
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %grid = transform.structured.fuse %exp tile_sizes [2, 8] {use_forall} : (!op) -> (!op, !op)
    %product = transform.structured.match ops{["linalg.matmul"]} in %grid : (!op) -> !op
    %step, %depth = transform.structured.tile_using_for %product tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %g = transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op
    %loops = transform.structured.match ops{["scf.for"]} in %g : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op
    transform.apply_patterns to %g {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "outerproduct"
      transform.apply_patterns.vector.lower_outerproduct
    } : !op
    transform.yield
  }
}

// -----

// Handles follow the loop, and the slices that leave it.
// CHECK-LABEL: @slices
// CHECK-NEXT:    %[[PART:.*]] = tensor.extract_slice %t[2] [4] [1]
// CHECK-NEXT:    %[[LAST:.*]] = scf.for {{.*}} = %[[PART]]) -> (tensor<4xf32>)
// CHECK:         tensor.insert_slice %[[LAST]] into %t[2] [4] [1]
!op = !transform.any_op
func.func @slices(%t: tensor<8xf32>, %n: index, %one: index) -> tensor<8xf32> {
  // expected-remark @below {{here}}
  %y = scf.for %i = %one to %n step %one iter_args(%u = %t) -> tensor<8xf32> {
    // expected-remark @below {{here}}
    %part = tensor.extract_slice %u[2] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %new = math.exp %part : tensor<4xf32>
    // expected-remark @below {{here}}
    %v = tensor.insert_slice %new into %u[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
    scf.yield %v : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %all = transform.structured.match ops{["scf.for", "tensor.extract_slice", "tensor.insert_slice"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loop : !op
    transform.debug.emit_remark_at %all, "here" : !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @permutations
// CHECK:         %[[BOX:.*]] = vector.transfer_read %m[%i, %i, %i], %pad {in_bounds = [true, true, false]} : memref<?x?x?xf32>, vector<4x1x2xf32>
// CHECK:         vector.transpose %[[BOX]]
// CHECK:         vector.broadcast {{.*}} to vector<3x2x4xf32>
!op = !transform.any_op
func.func @permutations(%m: memref<?x?x?xf32>, %i: index, %pad: f32) -> vector<3x2x4xf32> {
  %v = vector.transfer_read %m[%i, %i, %i], %pad {in_bounds = [true, false, true], permutation_map = affine_map<(i, j, k) -> (0, k, i)>} : memref<?x?x?xf32>, vector<3x2x4xf32>
  return %v : vector<3x2x4xf32>
}
// CHECK-LABEL: @sum_of_products
// CHECK-NEXT:    vector.contract {{.*}} %a, %b, %c : vector<2x3xf32>, vector<3x4xf32> into vector<2x4xf32>
func.func @sum_of_products(%a: vector<2x3xf32>, %b: vector<3x4xf32>, %c: vector<2x4xf32>) -> vector<2x4xf32> {
  %a3 = vector.broadcast %a : vector<2x3xf32> to vector<4x2x3xf32>
  %at = vector.transpose %a3, [1, 2, 0] : vector<4x2x3xf32> to vector<2x3x4xf32>
  %b3 = vector.broadcast %b : vector<3x4xf32> to vector<2x3x4xf32>
  %p = arith.mulf %at, %b3 : vector<2x3x4xf32>
  %r = vector.multi_reduction <add>, %p, %c [1] : vector<2x3x4xf32> to vector<2x4xf32>
  return %r : vector<2x4xf32>
}
// CHECK-LABEL: @padded
// CHECK:         vector.transfer_read %t[%c0, %c0], %x, %{{.*}} {in_bounds = [true, true]} : tensor<2x?xf32>, vector<2x4xf32>
func.func @padded(%t: tensor<2x?xf32>, %n: index, %x: f32, %e: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %p = tensor.pad %t low[0, 0] high[0, %n] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<2x?xf32> to tensor<2x4xf32>
  %y = linalg.exp ins(%p : tensor<2x4xf32>) outs(%e : tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
// A whole convolution is left for the schedule to tile.
// CHECK-LABEL: @convolution
// CHECK-NEXT:    linalg.conv_2d
func.func @convolution(%x: memref<6x6xf32>, %k: memref<3x3xf32>, %y: memref<4x4xf32>) {
  linalg.conv_2d ins(%x, %k : memref<6x6xf32>, memref<3x3xf32>) outs(%y : memref<4x4xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %g = transform.structured.vectorize_children_and_apply_patterns %f {vectorize_padding} : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @not_structured(%x: f32) -> f32 {
  // expected-error @below {{Unsupported Op, cannot vectorize}}
  %y = math.exp %x : f32
  return %y : f32
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["math.exp"]} in %root : (!op) -> !op
    transform.structured.vectorize %exp : !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @not_isolated(%x: f32) -> f32 {
  // expected-note @below {{non-isolated target}}
  %y = math.exp %x : f32
  return %y : f32
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["math.exp"]} in %root : (!op) -> !op
    // expected-error @below {{requires isolated-from-above targets}}
    %same = transform.structured.vectorize_children_and_apply_patterns %exp : (!op) -> !op
    transform.yield
  }
}
