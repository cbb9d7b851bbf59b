func.func @log_cumsum_exp(%x: tensor<30x8xf32>) -> tensor<30x8xf32> {
  %empty = tensor.empty() : tensor<30x8xf32>
  %e = linalg.exp ins(%x : tensor<30x8xf32>) outs(%empty : tensor<30x8xf32>) -> tensor<30x8xf32>
  %s = scan.cumsum %e into %empty : (tensor<30x8xf32>, tensor<30x8xf32>) -> tensor<30x8xf32>
  %y = linalg.log ins(%s : tensor<30x8xf32>) outs(%empty : tensor<30x8xf32>) -> tensor<30x8xf32>
  return %y : tensor<30x8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %log = transform.structured.match ops{["linalg.log"]} in %root
      : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.fuse %log tile_sizes [4, 0]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
