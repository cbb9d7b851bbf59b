// A schedule for dense_relu.mlir that keeps a 4x16 tile of the product in vector registers.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %generics = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %bias, %relu = transform.split_handle %generics : (!op) -> (!op, !op)

    // The threads share blocks of 64 rows. Each block passes through all four ops.
    %relu_block, %blocks = transform.structured.tile_using_forall %relu tile_sizes [64, 0]
        : (!op) -> (!op, !op)
    %bias_block, %0 = transform.structured.fuse_into_containing_op %bias into %blocks
        : (!op, !op) -> (!op, !op)
    %matmul_block, %1 = transform.structured.fuse_into_containing_op %matmul into %blocks
        : (!op, !op) -> (!op, !op)
    %fill_block, %2 = transform.structured.fuse_into_containing_op %fill into %blocks
        : (!op, !op) -> (!op, !op)

    // Take the sum 64 terms at a time, so that they stay in the cache. Then cut out the tile, and
    // add one term to it in each step.
    %part, %parts = transform.structured.tile_using_for %matmul_block tile_sizes [0, 0, 64]
        : (!op) -> (!op, !op)
    %step, %rows, %columns, %terms = transform.structured.tile_using_for %part tile_sizes [4, 16, 1]
        : (!op) -> (!op, !op, !op, !op)

    // The other ops go by short pieces of a row.
    %others = transform.merge_handles %fill_block, %bias_block, %relu_block : !op
    %piece, %3:2 = transform.structured.tile_using_for %others tile_sizes [1, 16]
        : (!op) -> (!op, !op, !op)

    // Turn each op into vector ops, and carry the tile through its loop as a vector.
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    %f = transform.structured.vectorize_children_and_apply_patterns %function : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
      transform.apply_patterns.canonicalization
    } : !op
    transform.apply_cse to %f : !op
    %loops = transform.structured.match ops{["scf.for"]} in %f : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op

    // Each step becomes four fused multiply-adds.
    transform.apply_patterns to %f {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
    } : !op
    transform.yield
  }
}
