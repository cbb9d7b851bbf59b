// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --allow-unregistered-dialect | filecheck %s

// Sizes that divide give static tiles, and no op that is not used.
// CHECK-LABEL: @even
// CHECK:      scf.for %[[J:.*]] = %c0 to %c8 step %c4 iter_args(%[[OUTER:.*]] = %z)
// CHECK-NEXT:   scf.for %[[I:.*]] = %c0 to %c8 step %c2 iter_args(%[[C:.*]] = %[[OUTER]])
// CHECK-NEXT:     tensor.extract_slice %a[%[[I]], 0] [2, 8] [1, 1]
// CHECK-NEXT:     tensor.extract_slice %a[0, %[[J]]] [8, 4] [1, 1]
// CHECK-NEXT:     tensor.extract_slice %[[C]][%[[I]], %[[J]]] [2, 4] [1, 1]
// CHECK-NEXT:     linalg.matmul {{.*}} -> tensor<2x4xf32>
// CHECK-NEXT:     tensor.insert_slice {{.*}} into %[[C]][%[[I]], %[[J]]] [2, 4] [1, 1]
!op = !transform.any_op
func.func @even(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %matmul tile_sizes [2, 4] interchange = [1, 0] : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// The last tile of a dynamic size is cut short.
// CHECK-LABEL: @dynamic
// CHECK:      %[[COUNT:.*]] = affine.apply {{.*}}d0 ceildiv 4{{.*}}(%dim)
// CHECK-NEXT: scf.forall (%{{.*}}) in (%[[COUNT]])
// CHECK:        affine.min
// CHECK:      {mapping = [#gpu.thread<x>]}
!op = !transform.any_op
func.func @dynamic(%a: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.exp ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp tile_sizes [4] (mapping = [#gpu.thread<x>]) : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// A thread without work gets an empty tile inside the tensor.
// CHECK-LABEL: @idle
// CHECK:      scf.forall (%[[T:.*]]) in (7)
// CHECK-NEXT:   %[[START:.*]] = affine.min affine_map<(d0) -> ((d0 * 2), 10)> (%[[T]])
// CHECK:        tensor.extract_slice %a[%[[START]]]
!op = !transform.any_op
func.func @idle(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp num_threads [7] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Sizes come from parameters, from ops and from the vector length.
// CHECK-LABEL: @sizes
// CHECK:      %[[N:.*]] = affine.max {{.*}}(%n)
// CHECK:      %[[STEP:.*]] = affine.apply {{.*}}d0 * 4{{.*}}(%vscale)
// CHECK-NEXT: scf.for {{.*}} step %c2
// CHECK-NEXT:   scf.for {{.*}} step %[[N]]
// CHECK-NEXT:     scf.for {{.*}} step %[[STEP]]
// CHECK:            %a_tile = memref.subview %a
// CHECK-NEXT:       linalg.exp ins(%a_tile : {{.*}}) outs(%a_tile :
!op = !transform.any_op
func.func @sizes(%a: memref<8x8x8xf32>) {
  %n = "test.size"() : () -> index
  linalg.exp ins(%a : memref<8x8x8xf32>) outs(%a : memref<8x8x8xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %n = transform.structured.match ops{["test.size"]} in %root : (!op) -> !op
    %two = transform.param.constant 2 : i64 -> !transform.param<i64>
    transform.structured.tile_using_for %exp tile_sizes [%two, %n, [4]] : (!op, !transform.param<i64>, !op) -> (!op, !op, !op, !op)
    transform.yield
  }
}

// -----

// A reversed operand is reversed within a window.
// CHECK-LABEL: @reversed
// CHECK:      %[[START:.*]] = affine.apply {{.*}}(d0 * -1) + 6
// CHECK-NEXT: tensor.extract_slice %a[%[[START]]] [4] [1]
// CHECK:      linalg.generic {{.*}}(d0 * -1) + 3
!op = !transform.any_op
func.func @reversed(%a: tensor<10xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (9 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<10xf32>) outs(%b : tensor<8xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %generic = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %generic tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// An operand that has no window is read in the body.
// CHECK-LABEL: @periodic
// CHECK:      linalg.index 0
// CHECK:      %[[AT:.*]] = affine.apply {{.*}}mod 3
// CHECK-NEXT: %[[X:.*]] = tensor.extract %a[%[[AT]]]
// CHECK-NEXT: linalg.yield %[[X]]
!op = !transform.any_op
func.func @periodic(%a: tensor<3xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i mod 3)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<3xf32>) outs(%b : tensor<8xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %generic = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %generic tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Chunks are cut off at the end of the loop.
// CHECK-LABEL: @multiway
// CHECK:     linalg.exp {{.*}} -> tensor<4xf32>
// CHECK:     linalg.exp {{.*}} -> tensor<4xf32>
// CHECK:     linalg.exp {{.*}} -> tensor<2xf32>
// CHECK-NOT: linalg.exp ins
!op = !transform.any_op
func.func @multiway(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %four = transform.param.constant 4 : i64 -> !transform.any_param
    %chunks = transform.merge_handles %four, %four, %four, %four : !transform.any_param
    transform.structured.split %exp after %chunks {dimension = 0, multiway} : !op, !transform.any_param
    transform.yield
  }
}

// -----

// Only the dynamic loop is tiled.
// CHECK-LABEL: @scalarized
// CHECK:     scf.for {{.*}} step %c1
// CHECK-NOT: scf.for
// CHECK:     linalg.exp {{.*}} -> tensor<1x4xf32>
!op = !transform.any_op
func.func @scalarized(%a: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %y = linalg.exp ins(%a : tensor<?x4xf32>) outs(%a : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    transform.structured.scalarize %exp : (!op) -> !op
    transform.yield
  }
}

// -----

// The reduction becomes the outermost loop.
// CHECK-LABEL: @interchanged
// CHECK:      linalg.generic {{.*}} -> (d1, d0)>, {{.*}} -> (d0, d2)>, {{.*}} -> (d1, d2)>]
// CHECK-SAME: ["reduction", "parallel", "parallel"]
!op = !transform.any_op
func.func @interchanged(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %generic = transform.structured.generalize %matmul : (!op) -> !op
    transform.structured.interchange %generic iterator_interchange = [2, 0, 1] : (!op) -> !op
    transform.yield
  }
}
