// A schedule for a `linalg.conv_2d_nhwc_hwcf` that starts from a `linalg.fill`. The width of the
// result is a multiple of 4, and the number of its channels one of 16.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %conv = transform.structured.match ops{["linalg.conv_2d_nhwc_hwcf"]} in %root : (!op) -> !op
    %fill = transform.get_producer_of_operand %conv[2] : (!op) -> !op

    // The threads share the rows of the images. A tile is 4 pixels of 16 channels.
    %row, %rows = transform.structured.tile_using_forall %conv tile_sizes [1, 1]
        : (!op) -> (!op, !op)
    %fill_row, %0 = transform.structured.fuse_into_containing_op %fill into %rows
        : (!op, !op) -> (!op, !op)
    %tile, %channels, %pixels = transform.structured.tile_using_for %row tile_sizes [0, 0, 4, 16]
        interchange = [0, 1, 3, 2] : (!op) -> (!op, !op, !op)

    // One step takes one position in the window and one input channel.
    %step, %window:3 = transform.structured.tile_using_for %tile tile_sizes [0, 0, 0, 0, 1, 1, 1]
        : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %step : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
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
