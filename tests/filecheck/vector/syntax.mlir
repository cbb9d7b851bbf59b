// REQUIRES: mlir
// RUN: MLIR_ROUNDTRIP

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @all(%a: !op {transform.consumed}, %b: !op {transform.consumed}, %c: !op {transform.consumed}, %size: !op {transform.readonly}) {
    transform.structured.vectorize %a {vectorize_nd_extract, create_named_contraction} : !op
    transform.structured.vectorize %b vector_sizes [4, %size, [8]] : !op, !op
    %d = transform.structured.vectorize_children_and_apply_patterns %c {vectorize_padding, flatten_1d_depthwise_conv} : (!op) -> !op
    %e = transform.structured.hoist_redundant_vector_transfers %d {verify_non_zero_trip} : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %e : !op
    transform.apply_patterns to %e {
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
      transform.apply_patterns.vector.fold_arith_extension
      transform.apply_patterns.vector.lower_broadcast
      transform.apply_patterns.vector.lower_contraction
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "dot"
      transform.apply_patterns.vector.lower_multi_reduction lowering_strategy = innerreduction
      transform.apply_patterns.vector.lower_outerproduct
      transform.apply_patterns.vector.lower_transpose
      transform.apply_patterns.vector.lower_transpose avx2_lowering_strategy = true lowering_strategy = shuffle_1d
      transform.apply_patterns.vector.lower_transfer max_transfer_rank = 2
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "vector-transfer"
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = none
      transform.apply_patterns.vector.transfer_to_scf
      transform.apply_patterns.vector.transfer_to_scf full_unroll = true max_transfer_rank = 2
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
    } : !op
    transform.yield
  }
}
