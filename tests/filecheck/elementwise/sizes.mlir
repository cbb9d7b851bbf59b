// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops | filecheck %s

#row = affine_map<(i) -> (i)>
#even = affine_map<(i) -> (2 * i)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
#binary = {indexing_maps = [#row, #row, #row], iterator_types = ["parallel"]}
!any = tensor<?xi32>
!v = tensor<4xi32>
!none = tensor<0xi32>

// A reshape or a cast that holds only for some sizes stays in the branch that checks them.

// CHECK-LABEL: @guarded_expansion
// CHECK-NOT:   tensor.expand_shape
// CHECK:       scf.if
func.func @guarded_expansion(%a: !any, %b: tensor<?x3xi32>) -> tensor<?x3xi32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %size = tensor.dim %a, %c0 : !any
  %rows = arith.divui %size, %c3 : index
  %rest = arith.remui %size, %c3 : index
  %fits = arith.cmpi eq, %rest, %c0 : index
  %p = linalg.generic #unary ins(%a : !any) outs(%a : !any) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !any
  %r = scf.if %fits -> tensor<?x3xi32> {
    %wide = tensor.expand_shape %p [[0, 1]] output_shape [%rows, 3] : !any into tensor<?x3xi32>
    scf.yield %wide : tensor<?x3xi32>
  } else {
    scf.yield %b : tensor<?x3xi32>
  }
  return %r : tensor<?x3xi32>
}

// CHECK-LABEL: @guarded_cast
// CHECK-NOT:   tensor.cast
// CHECK:       scf.if
func.func @guarded_cast(%a: !any, %b: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %size = tensor.dim %a, %c0 : !any
  %fits = arith.cmpi eq, %size, %c6 : index
  %p = linalg.generic #unary ins(%a : !any) outs(%a : !any) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !any
  %r = scf.if %fits -> tensor<2x3xi32> {
    %six = tensor.cast %p : !any to tensor<6xi32>
    %wide = tensor.expand_shape %six [[0, 1]] output_shape [2, 3] : tensor<6xi32> into tensor<2x3xi32>
    scf.yield %wide : tensor<2x3xi32>
  } else {
    scf.yield %b : tensor<2x3xi32>
  }
  return %r : tensor<2x3xi32>
}

// CHECK-LABEL: @static_expansion_leaves_its_branch
// CHECK:       linalg.generic {{.*}} outs(%{{.*}} : tensor<2x2xi32>)
// CHECK:       scf.if
func.func @static_expansion_leaves_its_branch(%a: !v, %b: tensor<2x2xi32>, %c: i1) -> tensor<2x2xi32> {
  %p = linalg.generic #unary ins(%a : !v) outs(%a : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %r = scf.if %c -> tensor<2x2xi32> {
    %wide = tensor.expand_shape %p [[0, 1]] output_shape [2, 2] : !v into tensor<2x2xi32>
    scf.yield %wide : tensor<2x2xi32>
  } else {
    scf.yield %b : tensor<2x2xi32>
  }
  return %r : tensor<2x2xi32>
}

// The verifier checks sizes only if the first operand of each loop is static. It would reject
// each op below without its dynamic operand, even the two whose loop merely does not run.

// CHECK-LABEL:   @empty_loop_over_a_producer
// CHECK-COUNT-2: linalg.generic
func.func @empty_loop_over_a_producer(%a: !v, %d: !any, %e: !none) -> (!none, !v) {
  %p = linalg.generic #unary ins(%a : !v) outs(%d : !any) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !any
  %r = linalg.generic {indexing_maps = [#even, #row], iterator_types = ["parallel"]} ins(%p : !any) outs(%e : !none) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !none
  return %r, %a : !none, !v
}

// CHECK-LABEL: @empty_loop_with_an_unread_input
// CHECK:       ins(%d, %a :
func.func private @empty_loop_with_an_unread_input(%a: !v, %d: !any, %e: !none) -> !none {
  %r = linalg.generic {indexing_maps = [#row, #even, #row], iterator_types = ["parallel"]} ins(%d, %a : !any, !v) outs(%e : !none) {
  ^bb0(%unread: i32, %x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !none
  return %r : !none
}

// CHECK-LABEL:   @read_out_of_bounds
// CHECK-COUNT-2: linalg.generic
func.func private @read_out_of_bounds(%a: !v, %d: !any) -> !v {
  %p = linalg.generic #unary ins(%a : !v) outs(%d : !any) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !any
  %r = linalg.generic {indexing_maps = [#even, #row], iterator_types = ["parallel"]} ins(%p : !any) outs(%a : !v) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @two_extents
// CHECK:       linalg.generic
// CHECK:       tensor.expand_shape
func.func private @two_extents(%a: tensor<3xi32>, %d: !any, %e: !v) -> tensor<2x2xi32> {
  %p = linalg.generic #binary ins(%d, %a : !any, tensor<3xi32>) outs(%e : !v) {
  ^bb0(%unread: i32, %x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  %wide = tensor.expand_shape %p [[0, 1]] output_shape [2, 2] : !v into tensor<2x2xi32>
  return %wide : tensor<2x2xi32>
}

// CHECK-LABEL: @index_divided_by_zero
// CHECK:       ins(%d, %a :
func.func private @index_divided_by_zero(%a: !v, %d: !any) -> !v {
  %r = linalg.generic {indexing_maps = [#row, affine_map<(i) -> (i floordiv 0)>, #row], iterator_types = ["parallel"]} ins(%d, %a : !any, !v) outs(%a : !v) {
  ^bb0(%unread: i32, %x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  return %r : !v
}
