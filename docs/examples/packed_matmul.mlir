// A schedule for a `linalg.matmul` of any static size that starts from a `linalg.fill` of zero.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // Store A in panels of 6 rows, and B in panels of 16 columns. Zeros complete the last ones.
    %packed = transform.structured.pack %matmul packed_sizes = [6, 16, 0] : (!op) -> !op
    %rows_of_b = transform.get_producer_of_operand %packed[1] : (!op) -> !op
    %product, %pack_b, %none = transform.structured.pack_transpose %rows_of_b
        with_compute_op(%packed) outer_perm = [1, 0] : (!op, !op) -> (!op, !op, !op)

    // This turns the pack of the zeros into a fill.
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    %fill = transform.get_producer_of_operand %product[2] : (!op) -> !op
    %unpack = transform.get_consumers_of_result %product[0] : (!op) -> !op

    // The threads share blocks of 64 columns. Each packs its part of B, which then stays in the cache.
    %unpack_block, %blocks = transform.structured.tile_using_forall %unpack tile_sizes [0, 64]
        : (!op) -> (!op, !op)
    %product_block, %0 = transform.structured.fuse_into_containing_op %product into %blocks
        : (!op, !op) -> (!op, !op)
    %fill_block, %1 = transform.structured.fuse_into_containing_op %fill into %blocks
        : (!op, !op) -> (!op, !op)
    %pack_b_block, %2 = transform.structured.fuse_into_containing_op %pack_b into %blocks
        : (!op, !op) -> (!op, !op)

    // One tile of 6x16 is zeroed, summed one term at a time, and unpacked.
    %unpack_tile, %rows, %columns = transform.structured.tile_using_for %unpack_block
        tile_sizes [6, 16] : (!op) -> (!op, !op, !op)
    %product_tile, %3 = transform.structured.fuse_into_containing_op %product_block into %columns
        : (!op, !op) -> (!op, !op)
    %fill_tile, %4 = transform.structured.fuse_into_containing_op %fill_block into %columns
        : (!op, !op) -> (!op, !op)
    %step, %terms = transform.structured.tile_using_for %product_tile tile_sizes [0, 0, 1]
        : (!op) -> (!op, !op)

    // The tile lives in twelve vector registers, and each step is twelve fused multiply-adds.
    transform.structured.vectorize %step : !op
    transform.structured.vectorize %fill_tile : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.canonicalization
    } {apply_cse} : !op
    %loops = transform.structured.match ops{["scf.for"]} in %function : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
      transform.apply_patterns.canonicalization
    } : !op
    transform.yield
  }
}
