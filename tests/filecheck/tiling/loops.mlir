// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --allow-unregistered-dialect | filecheck %s

// One iteration is left over, and needs no loop.
// CHECK-LABEL: @unrolled
// CHECK-NEXT: affine.for %i = 0 to 4 step 2 {
// CHECK-NEXT:   "test.use"(%i)
// CHECK-NEXT:   %[[NEXT:.*]] = affine.apply {{.*}}d0 + 1
// CHECK-NEXT:   "test.use"(%[[NEXT]])
// CHECK-NEXT: }
// CHECK-NEXT: %c4 = arith.constant 4
// CHECK-NEXT: "test.use"(%c4)
!op = !transform.any_op
func.func @unrolled() {
  affine.for %i = 0 to 5 {
    "test.use"(%i) : (index) -> ()
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["affine.for"]} in %root : (!op) -> !op
    transform.loop.unroll %loop {factor = 2} : !op
    transform.yield
  }
}

// -----

// After peeling, no tile needs a minimum.
// CHECK-LABEL: @peeled
// CHECK:     %[[MAIN:.*]] = scf.for {{.*}} = %c0 to %c8 step
// CHECK-NOT: affine.min
// CHECK:     scf.for {{.*}} = %c8 to %c10 step {{.*}} = %[[MAIN]])
// CHECK-NOT: affine.min
!op = !transform.any_op
func.func @peeled(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %exp tile_sizes [4] : (!op) -> (!op, !transform.op<"scf.for">)
    transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)
    transform.yield
  }
}

// -----

// Shared outputs are carried from one iteration to the next.
// CHECK-LABEL: @sequential
// CHECK:      scf.for {{.*}} iter_args(%[[OUT:.*]] = %a)
// CHECK:        %[[NEXT:.*]] = tensor.insert_slice {{.*}} into %[[OUT]]
// CHECK-NEXT:   scf.yield %[[NEXT]]
!op = !transform.any_op
func.func @sequential(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp tile_sizes [5] : (!op) -> (!op, !op)
    transform.loop.forall_to_for %loop : (!op) -> !op
    transform.yield
  }
}

// -----

// A loop that runs once goes away.
// CHECK-LABEL: @once
// CHECK-NOT: scf.forall
// CHECK:     tensor.insert_slice
!op = !transform.any_op
func.func @once(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %exp tile_sizes [16] : (!op) -> (!op, !op)
    transform.loop.promote_if_one_iteration %loop : !op
    transform.yield
  }
}

// -----

// The second loop reads only what the same iteration of the first wrote.
// CHECK-LABEL: @siblings
// CHECK:     scf.forall
// CHECK:       linalg.abs
// CHECK-NOT: scf.forall
// CHECK:       linalg.exp
!op = !transform.any_op
func.func @siblings(%a: memref<8xf32>, %b: memref<8xf32>) {
  linalg.abs ins(%a : memref<8xf32>) outs(%b : memref<8xf32>)
  linalg.exp ins(%b : memref<8xf32>) outs(%a : memref<8xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %abs = transform.structured.match ops{["linalg.abs"]} in %root : (!op) -> !op
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %abs tile_sizes [4] : (!op) -> (!op, !op)
    %other, %second = transform.structured.tile_using_forall %exp tile_sizes [4] : (!op) -> (!op, !op)
    transform.loop.fuse_sibling %second into %loop : (!op, !op) -> !op
    transform.yield
  }
}

// -----

// The name is taken, and constants are not passed.
// CHECK-LABEL: func.func @kernel_0(%a: tensor<10xf32>) -> tensor<10xf32>
// CHECK:         scf.for
// CHECK:       func.func @kernel(
// CHECK:         func.call @kernel_0(%a)
!op = !transform.any_op
func.func @kernel(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %exp tile_sizes [5] : (!op) -> (!op, !op)
    transform.loop.outline %loop {func_name = "kernel"} : (!op) -> (!op, !op)
    transform.yield
  }
}
