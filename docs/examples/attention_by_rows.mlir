// A schedule for benchmarks/workloads/attention.mlir that holds the scores of 64 rows at a time.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %products = transform.structured.match ops{["linalg.batch_matmul"]} in %root : (!op) -> !op
    %qk, %pv = transform.split_handle %products : (!op) -> (!op, !op)

    // The threads share blocks of 64 rows of one head. Each block passes through all the ops.
    %pv_block, %blocks = transform.structured.fuse %pv tile_sizes [1, 64] {use_forall}
        : (!op) -> (!op, !op)

    // Scale and normalise one row at a time, so that it stays in the nearest cache.
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %blocks : (!op) -> !op
    %scale = transform.structured.match ops{["linalg.generic"]} in %blocks : (!op) -> !op
    %row, %rows = transform.structured.tile_using_for %softmax tile_sizes [0, 1]
        : (!op) -> (!op, !op)
    %scale_row, %0 = transform.structured.fuse_into_containing_op %scale into %rows
        : (!op, !op) -> (!op, !op)
    %1 = transform.structured.decompose_interface %row : (!op) -> !op
    %steps = transform.structured.match ops{["linalg.generic"]} in %rows : (!op) -> !op
    %scaled, %max, %exp, %sum, %div = transform.split_handle %steps
        : (!op) -> (!op, !op, !op, !op, !op)

    // The maximum and the sum keep 32 partial results, and merge them at the end of the row.
    %reductions = transform.merge_handles %max, %sum : !op
    %2:4 = transform.structured.tile_reduction_using_for %reductions by tile_sizes = [0, 0, 32]
        : (!op) -> (!op, !op, !op, !op)
    %maps = transform.merge_handles %scaled, %exp, %div : !op
    %3:2 = transform.structured.tile_using_for %maps tile_sizes [0, 0, 32] : (!op) -> (!op, !op)

    // The scores go by tiles of 4x16, each from zero. All the rows use the same 16 keys in turn.
    %both = transform.structured.match ops{["linalg.batch_matmul"]} in %blocks : (!op) -> !op
    %qk_block, %4 = transform.split_handle %both : (!op) -> (!op, !op)
    %5:3 = transform.structured.fuse %qk_block tile_sizes [0, 4, 16] interchange [0, 2, 1]
        : (!op) -> (!op, !op, !op)

    // The result goes by tiles of 4x16 too, over 64 values at a time.
    %zero = transform.get_producer_of_operand %pv_block[2] : (!op) -> !op
    %6:2 = transform.structured.tile_using_for %zero tile_sizes [0, 1] : (!op) -> (!op, !op)
    %part, %parts = transform.structured.tile_using_for %pv_block tile_sizes [0, 0, 0, 64]
        : (!op) -> (!op, !op)
    %7:4 = transform.structured.tile_using_for %part tile_sizes [0, 4, 16, 1]
        : (!op) -> (!op, !op, !op, !op)

    // Shrink each empty tensor to the slice that is used, and turn each op into vector ops.
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.canonicalization
    } : !op
    %f = transform.structured.vectorize_children_and_apply_patterns %function : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
      transform.apply_patterns.canonicalization
    } : !op
    transform.apply_cse to %f : !op
    transform.apply_patterns to %f {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
    } : !op

    // Carry the sums as vectors, and transpose the keys once for all the rows.
    %loops = transform.structured.match ops{["scf.for"]} in %f : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op
    transform.apply_licm to %loops : !op
    transform.yield
  }
}
