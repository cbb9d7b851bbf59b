// RUN: INVALID

module attributes {transform.with_named_sequence} {
  // expected-error @below {{argument #0 is consumed in the body but is not marked as such}}
  transform.named_sequence @f(%op: !transform.any_op {transform.readonly}) {
    %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

module attributes {transform.with_named_sequence} {
  transform.named_sequence @f(%op: !transform.any_op {transform.readonly}) {
    // expected-error @below {{to be one of [LinalgOp, TilingInterface, LoopLikeInterface]}}
    %0 = transform.structured.match interface{Other} in %op : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
