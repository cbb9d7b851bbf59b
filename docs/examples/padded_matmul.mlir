// A schedule for a `linalg.matmul` whose sizes no tile divides. It pads each tile, and hoists the pads.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // Blocks of 64 columns, and tiles of up to 6x16.
    %block, %blocks = transform.structured.tile_using_for %matmul tile_sizes [0, 64]
        : (!op) -> (!op, !op)
    %tile, %rows, %columns = transform.structured.tile_using_for %block tile_sizes [6, 16]
        : (!op) -> (!op, !op, !op)

    // Every tile becomes 6x16. With `nofold`, it gets copies of A and B even where it was whole.
    %padded, %pads, %copies = transform.structured.pad %tile pad_to_multiple_of [6, 16]
        {padding_dimensions = [0, 1], nofold_flags = [1, 1, 0], copy_back_op = "none"}
        : (!op) -> (!op, !op, !op)

    // All of A is copied once, and each block of B once.
    %pad_a = transform.get_producer_of_operand %padded[0] : (!op) -> !op
    %pad_b = transform.get_producer_of_operand %padded[1] : (!op) -> !op
    %0 = transform.structured.hoist_pad %pad_a by 3 loops : (!op) -> !op
    %1 = transform.structured.hoist_pad %pad_b by 2 loops : (!op) -> !op

    // The rest is as for packed operands.
    %step, %terms = transform.structured.tile_using_for %padded tile_sizes [0, 0, 1]
        : (!op) -> (!op, !op)
    transform.structured.vectorize %step : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.canonicalization
    } {apply_cse} : !op
    transform.loop.hoist_loop_invariant_subsets %terms : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
      transform.apply_patterns.canonicalization
    } : !op
    transform.yield
  }
}
