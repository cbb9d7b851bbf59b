// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --verify-diagnostics

// A reduction across threads is a race, however small the tiles.
!op = !transform.any_op
func.func @f(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  // expected-note @below {{when applied to}}
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // expected-error @below {{tiling is not thread safe at axis #2}}
    %tile, %loop = transform.structured.tile_using_forall %matmul tile_sizes [4, 0, 1] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// A row of a softmax is never cut.
!op = !transform.any_op
func.func @f(%a: memref<4x8xf32>) {
  // expected-warning @below {{axis #1 can only be computed whole}}
  linalg.softmax dimension(1) ins(%a : memref<4x8xf32>) outs(%a : memref<4x8xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %softmax tile_sizes [2, 2] : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// A fill inside the loop over the reduction would start each step anew.
!op = !transform.any_op
func.func @f(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  // expected-note @below {{when applied to this op}}
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  // expected-note @below {{containing op}}
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %matmul tile_sizes [0, 0, 2] : (!op) -> (!op, !op)
    // expected-error @below {{could overwrite their work}}
    transform.structured.fuse_into_containing_op %fill into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// The tiled op is not the loop.
!op = !transform.any_op
func.func @f(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %zero: f32) -> tensor<8x8xf32> {
  // expected-note @below {{when applied to this op}}
  %z = linalg.fill ins(%zero : f32) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  // expected-note @below {{containing op}}
  %y = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%z : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %matmul tile_sizes [2] : (!op) -> (!op, !op)
    // expected-error @below {{could not find next producer to fuse into container}}
    transform.structured.fuse_into_containing_op %fill into %tile : (!op, !op) -> (!op, !op)
    transform.yield
  }
}

// -----

// More sizes than loops.
!op = !transform.any_op
func.func @f(%a: tensor<10xf32>) -> tensor<10xf32> {
  // expected-note @below {{target op}}
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    // expected-error @below {{too many tiles provided, expected at most 1 found 2}}
    %tile, %loop:2 = transform.structured.tile_using_for %exp tile_sizes [2, 2] : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// An op without tiles.
!op = !transform.any_op
func.func @f(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  // expected-note @below {{target op}}
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %end = transform.structured.match ops{["func.return"]} in %root : (!op) -> !op
    // expected-error @below {{only TilingInterface ops are supported}}
    %tile, %loop = transform.structured.tile_using_forall %end tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// One target is too short to split.
!op = !transform.any_op
func.func @long(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
func.func @short(%a: tensor<2xf32>) -> tensor<2xf32> {
  // expected-note @below {{first target with no second part}}
  %y = linalg.exp ins(%a : tensor<2xf32>) outs(%a : tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    // expected-note @+2 {{all or none of the targets}}
    // expected-error @below {{splitting does not produce the second part for a subset of targets}}
    transform.structured.split %exp after 4 {dimension = 0} : !op
    transform.yield
  }
}

// -----

// A size that is not an integer.
!op = !transform.any_op
func.func @f(%a: tensor<10xf32>) -> tensor<10xf32> {
  %y = linalg.exp ins(%a : tensor<10xf32>) outs(%a : tensor<10xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!op) -> !op
    %size = transform.param.constant "four" -> !transform.any_param
    // expected-error @below {{associated with an integer attribute}}
    transform.structured.tile_using_forall %exp tile_sizes *(%size) : (!op, !transform.any_param) -> (!op, !op)
    transform.yield
  }
}

// -----

// A result for each loop.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    // expected-error @below {{expected number of loops to tile (2)}}
    transform.structured.tile_using_for %root tile_sizes [2, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// No list at all.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    // expected-error @below {{must be specified}}
    transform.structured.tile_using_forall %root : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

// Not a permutation.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    // expected-error @below {{found duplicate interchange value: 1}}
    transform.structured.fuse %root tile_sizes [2, 2] interchange [1, 1] : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// Only scf.for is peeled.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    // expected-error @below {{handle to scf.for operations}}
    transform.loop.peel %root : (!op) -> (!op, !op)
    transform.yield
  }
}
