// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --allow-unregistered-dialect | filecheck %s

// The fill moves into the loop, which then starts from its destination.
// CHECK-LABEL: @through_argument
// CHECK-NOT:  linalg.fill
// CHECK:      scf.for {{.*}} = %c)
// CHECK:        scf.for {{.*}} iter_args(%[[C:.*]] = %
// CHECK:          %[[OWN:.*]] = tensor.extract_slice %[[C]]
// CHECK-NEXT:     %z = linalg.fill {{.*}} outs(%[[OWN]] :
// CHECK-NEXT:     linalg.matmul {{.*}} outs(%z :
!op = !transform.any_op
func.func @through_argument(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %matmul tile_sizes [2, 4] : (!op) -> (!op, !op, !op)
    transform.structured.fuse_into_containing_op %fill into %loop#0 : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Tile twice, then fuse into each loop: the inner handle outlives the first fusion.
// CHECK-LABEL: @twice
// CHECK-NOT: linalg.abs
// CHECK:     scf.forall
// CHECK-NOT: linalg.abs
// CHECK:     scf.forall
// CHECK:     linalg.abs {{.*}} -> tensor<2xf32>
!op = !transform.any_op
func.func @twice(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %p = linalg.abs ins(%a : tensor<8xf32>) outs(%b : tensor<8xf32>) -> tensor<8xf32>
  %y = linalg.exp ins(%p : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %abs = transform.structured.match ops{["linalg.abs"]} in %root : (!op) -> !op
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp tile_sizes [4] : (!op) -> (!op, !op)
    %small, %inner = transform.structured.tile_using_forall %tile tile_sizes [2] : (!op) -> (!op, !op)
    %once, %same = transform.structured.fuse_into_containing_op %abs into %loop : (!op, !op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %once into %inner : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// The loop gains a result for the later user, and its handle and the one into it stay valid.
// CHECK-LABEL: @used_after
// CHECK-NEXT: %y, %p = scf.forall {{.*}} shared_outs(%{{.*}} = %a, %{{.*}} = %b)
// CHECK:        linalg.generic
// CHECK:        scf.for
// CHECK:      {followed}
// CHECK-NEXT: return %y, %p
!op = !transform.any_op
func.func @used_after(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %p = linalg.abs ins(%a : tensor<8xf32>) outs(%b : tensor<8xf32>) -> tensor<8xf32>
  %y = linalg.exp ins(%p : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
  return %y, %p : tensor<8xf32>, tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %abs = transform.structured.match ops{["linalg.abs"]} in %root : (!op) -> !op
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %generic = transform.structured.generalize %abs : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp tile_sizes [4] : (!op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %generic into %loop : (!op, !op) -> (!op, !op)
    transform.annotate %loop "followed" : !op
    transform.structured.tile_using_for %tile tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// A strided slice is taken from the tile that spans it; an op without tiles is copied.
// CHECK-LABEL: @strided
// CHECK-NEXT: scf.forall
// CHECK:        tensor.empty
// CHECK:        %p = linalg.abs {{.*}} -> tensor<7xf32>
// CHECK-NEXT:   tensor.extract_slice %p[0] [4] [2]
!op = !transform.any_op
func.func @strided(%a: tensor<9xf32>) {
  %e = tensor.empty() : tensor<9xf32>
  %p = linalg.abs ins(%a : tensor<9xf32>) outs(%e : tensor<9xf32>) -> tensor<9xf32>
  scf.forall (%i) in (2) {
    %s = tensor.extract_slice %p[%i] [4] [2] : tensor<9xf32> to tensor<4xf32>
    "test.use"(%s) : (tensor<4xf32>) -> ()
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %abs = transform.structured.match ops{["linalg.abs"]} in %root : (!op) -> !op
    %empty = transform.structured.match ops{["tensor.empty"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %both = transform.merge_handles %empty, %abs : !op
    transform.structured.fuse_into_containing_op %both into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Greedy fusion leaves the fill outside a loop over the reduction.
// CHECK-LABEL: @reduction
// CHECK-NEXT: linalg.fill
// CHECK:      scf.for
// CHECK-NOT:  linalg.fill ins
!op = !transform.any_op
func.func @reduction(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.structured.fuse %matmul tile_sizes [0, 0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// With cleanup, a producer is found behind a reshape.
// CHECK-LABEL: @reshaped
// CHECK-NEXT: scf.forall
// CHECK:        linalg.abs {{.*}} -> tensor<4xf32>
// CHECK-NEXT:   tensor.expand_shape {{.*}} into tensor<1x4xf32>
!op = !transform.any_op
func.func @reshaped(%a: tensor<12xf32>, %b: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %p = linalg.abs ins(%a : tensor<12xf32>) outs(%a : tensor<12xf32>) -> tensor<12xf32>
  %rows = tensor.expand_shape %p [[0, 1]] output_shape [3, 4] : tensor<12xf32> into tensor<3x4xf32>
  %y = linalg.exp ins(%rows : tensor<3x4xf32>) outs(%b : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    transform.structured.fuse %exp tile_sizes [1] {apply_cleanup, use_forall} : (!op) -> (!op, !op)
    transform.yield
  }
}
