// REQUIRES: mlir
// RUN: MLIR_ROUNDTRIP

!op = !transform.any_op
!n = !transform.param<i64>
!value = !transform.any_value
module attributes {transform.with_named_sequence} {
  transform.named_sequence @reductions(%a: !op {transform.consumed}) {
    %b:4 = transform.structured.tile_reduction_using_for %a by tile_sizes = [0, 8] : (!op) -> (!op, !op, !op, !op)
    %c:6 = transform.structured.tile_reduction_using_for %b#1 reduction_dims = [1] by tile_sizes = [0, 8, 2] : (!op) -> (!op, !op, !op, !op, !op, !op)
    %d:4 = transform.structured.tile_reduction_using_forall %c#1 by num_threads = [0, 2] tile_sizes = [0, 4] mapping = [#gpu.thread<x>] : (!op) -> (!op, !op, !op, !op)
    %e:4 = transform.structured.tile_reduction_using_forall %d#1 reduction_dims = [1] by tile_sizes = [0, 4] : (!op) -> (!op, !op, !op, !op)
    %f:4 = transform.structured.split_reduction %e#1 {split_factor = 4, insert_split_dimension = 1, inner_parallel, use_alloc} : (!op) -> (!op, !op, !op, !op)
    %g = transform.structured.decompose %f#2 : (!op) -> !op
    %h = transform.structured.decompose_interface %g : (!op) -> !op
    transform.yield
  }
  transform.named_sequence @loops(%a: !op {transform.consumed}) {
    %two:3 = transform.structured.multitile_sizes %a {dimension = 0, target_size = 6, divisor = 2} : (!op) -> !n
    %many:2 = transform.structured.continuous_tile_sizes %a {dimension = 1, target_size = 6} : (!op) -> !op
    %b = transform.loop.forall_to_parallel %a : (!op) -> !op
    %c = transform.loop.parallel_for_to_nested_fors %b : (!op) -> !op
    %d = transform.loop.coalesce %c : (!op) -> !op
    transform.loop.unroll_and_jam %d {factor = 2} : !op
    transform.yield
  }
  transform.named_sequence @predicates(%a: !op {transform.readonly}) {
    transform.match.structured %a : !op attributes {tag} {
    ^bb0(%s: !op):
      transform.match.structured.body %s {contraction = ["arith.mulf", "arith.addf"]} : !op
      transform.match.structured.body %s {reduction_position = 0} : !op
      transform.match.structured.dim %s[except(-1)] {parallel} : !op
      transform.match.structured.input %s[0, 1] {projected_permutation} : !op
    }
    %r:2 = transform.match.structured failures(suppress) %a : (!op) -> (!n, !op) {
    ^bb0(%s: !op):
      %rank = transform.match.structured.rank %s : (!op) -> !n
      %ins = transform.match.structured.num_inputs %s : (!op) -> !n
      %outs = transform.match.structured.num_inits %s : (!op) -> !n
      %sizes = transform.match.structured.dim %s[all] : (!op) -> !n
      %map = transform.match.structured.input %s[0] : (!op) -> !transform.affine_map
      %init = transform.match.structured.init %s[-1] {permutation} : (!op) -> !value
      %bits = transform.match.structured.elemental_bitwidth %init : (!value) -> !n
      %user = transform.match.structured.result %s[-1] single : (!op) -> !op
      %c:4 = transform.match.structured.classify_contraction_dims %s : (!op) -> (!n, !n, !n, !n)
      %w:8 = transform.match.structured.classify_convolution_dims %s : (!op) -> (!n, !n, !n, !n, !n, !n, !n, !n)
      transform.match.structured.yield %bits, %user : !n, !op
    }
    transform.yield
  }
}
