// REQUIRES: mlir
// RUN: ROUNDTRIP
// RUN: MLIR_ROUNDTRIP

!op = !transform.any_op
!p = !transform.any_param
transform.sequence failures(propagate) {
^bb0(%a: !op, %b: !op, %c: !op, %d: !op, %e: !op, %p: !p):
  // CHECK: tile_using_for %a tile_sizes [%p, [2], 0, 4] interchange = [1, 0] :
  %tile, %loop:3 = transform.structured.tile_using_for %a tile_sizes [%p, [2], 0, 4] interchange = [1, 0] : (!op, !p) -> (!op, !op, !op, !op)
  // CHECK: tile_using_forall %b tile_sizes [%p, 2](mapping = [#gpu.thread<y>, #gpu.thread<x>]) :
  transform.structured.tile_using_forall %b tile_sizes [%p, 2] (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op, !p) -> (!op, !op)
  // CHECK: tile_using_forall %c num_threads *(%p) {note} :
  transform.structured.tile_using_forall %c num_threads *(%p) {note} : (!op, !p) -> (!op, !op)
  // CHECK: fuse %d tile_sizes [2, %p] interchange [%p, 0] {apply_cleanup, use_forall} :
  transform.structured.fuse %d interchange [%p, 0] tile_sizes [2, %p] {apply_cleanup, use_forall} : (!op, !p, !p) -> (!op, !op)
  // CHECK: fuse_into_containing_op %e into %tile :
  %f:2 = transform.structured.fuse_into_containing_op %e into %tile : (!op, !op) -> (!op, !op)
  // CHECK: split %tile after 3 {dimension = 1 : i64} : !transform.any_op
  %g = transform.structured.split %tile after 3 {dimension = 1} : !op
  // CHECK: split %g after %p {dimension = 0 : i64, multiway} : !transform.any_op, !transform.any_param
  %h = transform.structured.split %g after %p {dimension = 0, multiway} : !op, !p
  // CHECK: scalarize %h :
  %i = transform.structured.scalarize %h : (!op) -> !op
  // CHECK: generalize %i :
  %j = transform.structured.generalize %i : (!op) -> !op
  // CHECK: interchange %j iterator_interchange = [1, 0] :
  %k = transform.structured.interchange %j iterator_interchange = [1, 0] : (!op) -> !op
  // CHECK: forall_to_for %k :
  %l = transform.loop.forall_to_for %k : (!op) -> !transform.op<"scf.for">
  // CHECK: peel %l {peel_front = true} :
  %m:2 = transform.loop.peel %l {peel_front = true} : (!transform.op<"scf.for">) -> (!op, !op)
  // CHECK: fuse_sibling %{{.*}} into %{{.*}} :
  %n = transform.loop.fuse_sibling %m#0 into %m#1 : (!op, !op) -> !op
  // CHECK: outline %n {func_name = "kernel"} :
  %o:2 = transform.loop.outline %n {func_name = "kernel"} : (!op) -> (!op, !op)
  // CHECK: unroll %{{.*}} {factor = 2 : i64} : !transform.any_op
  transform.loop.unroll %loop#0 {factor = 2} : !op
  // CHECK: promote_if_one_iteration %{{.*}} : !transform.any_op
  transform.loop.promote_if_one_iteration %loop#1 : !op
}
