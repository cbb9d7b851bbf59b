// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --verify-diagnostics

!op = !transform.any_op
func.func @f(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  // expected-note @below {{when applied to}}
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // expected-error @below {{requires number of packed sizes match the number of loops (2 vs 3)}}
    %0 = transform.structured.pack %matmul packed_sizes = [4, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @f(%x: tensor<9xf32>, %k: tensor<2xf32>, %z: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{when applied to}}
  %y = linalg.conv_1d ins(%x, %k : tensor<9xf32>, tensor<2xf32>) outs(%z : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %conv = transform.structured.match ops{["linalg.conv_1d"]} in %root : (!op) -> !op
    // expected-error @below {{data tiling failed: loop #0}}
    %0 = transform.structured.pack %conv packed_sizes = [4, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @f(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  // expected-note @below {{when applied to}}
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // expected-error @below {{expects a padding that parses to 'f32', got "foo"}}
    %0:3 = transform.structured.pad %matmul {padding_values = ["foo", "0.0", "0.0"], padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @f(%a: tensor<?x6xf32>, %b: tensor<6x8xf32>, %c: tensor<?x8xf32>) -> tensor<?x8xf32> {
  // expected-note @below {{when applied to}}
  // expected-note @below {{use_prescribed_tensor_shapes}}
  %y = linalg.matmul ins(%a, %b : tensor<?x6xf32>, tensor<6x8xf32>) outs(%c : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // expected-error @below {{the length of loop #0 has no static bound}}
    %0:3 = transform.structured.pad %matmul {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----

// Each iteration pads another part of the accumulator.
!op = !transform.any_op
func.func @f(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  // expected-note @below {{when applied to}}
  // expected-note @below {{this is the loop}}
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:1 = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    %padded, %pads, %copies = transform.structured.pad %tile {padding_dimensions = [0, 1, 2], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[2] : (!op) -> !op
    // expected-error @below {{depends on a value that a loop updates}}
    %0 = transform.structured.hoist_pad %pad by 1 loops : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
func.func @f(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  // expected-note @below {{when applied to}}
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // expected-error @below {{expected a convolution}}
    %0:2 = transform.structured.convert_conv2d_to_img2col %matmul : (!op) -> (!op, !op)
    transform.yield
  }
}

// -----

func.func @f(%x: tensor<7xf32>, %d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // expected-error @below {{invalid zero tile factor}}
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [0] into %d : tensor<7xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

func.func @f(%x: tensor<7xf32>, %d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // expected-error @below {{invalid inner_dims_pos vector}}
  %y = linalg.pack %x inner_dims_pos = [1] inner_tiles = [4] into %d : tensor<7xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

func.func @f(%x: tensor<7xf32>, %d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // expected-error @below {{mismatch in inner tile sizes}}
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %d : tensor<7xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

func.func @f(%x: tensor<7xf32>, %d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // expected-error @below {{Only full tiles are supported}}
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<7xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
