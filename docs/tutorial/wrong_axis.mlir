// A softmax of each row. The schedule tiles the rows, then means to label the tile with that axis.
func.func @entry(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = linalg.softmax dimension(1) ins(%x : tensor<4x8xf32>) outs(%x : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %rows, %for = transform.structured.tile_using_for %softmax tile_sizes [2] : (!op) -> (!op, !op)
    %axis = transform.param.constant 0 : i64 -> !transform.param<i64>
    transform.annotate %rows "dimension" = %axis : !op, !transform.param<i64>
    transform.yield
  }
}
