// Row sums. The schedule first tiles the rows, then hands pieces of one row to parallel threads.
func.func @entry(%x: tensor<4x8xi32>, %sums: tensor<4xi32>) -> tensor<4xi32> {
  %r = linalg.reduce { arith.addi } ins(%x : tensor<4x8xi32>) outs(%sums : tensor<4xi32>) dimensions = [1]
  return %r : tensor<4xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %rows, %for = transform.structured.tile_using_for %sum tile_sizes [2, 0] : (!op) -> (!op, !op)
    %piece, %forall = transform.structured.tile_using_forall %rows tile_sizes [0, 4] : (!op) -> (!op, !op)
    transform.yield
  }
}
