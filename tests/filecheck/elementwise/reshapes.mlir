// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops > %t && filecheck %s < %t
// RUN: grep -c linalg.generic %t | grep -x 5

#row = affine_map<(i) -> (i)>
#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
#matrix = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
!v = tensor<4xi32>
!m = tensor<4x4xi32>

// CHECK-LABEL: @across_expand
// CHECK:       %[[A:.*]] = tensor.expand_shape %a
// CHECK:       linalg.generic {{.*}} ins(%[[A]] : tensor<4x4xi32>)
// CHECK:       affine.apply affine_map<(d0, d1) -> (((d0 * 4) + d1))>
func.func @across_expand(%a: tensor<16xi32>, %e: !m) -> !m {
  %p = linalg.generic #unary ins(%a : tensor<16xi32>) outs(%a : tensor<16xi32>) {
  ^bb0(%x: i32, %o: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> tensor<16xi32>
  %wide = tensor.expand_shape %p [[0, 1]] output_shape [4, 4] : tensor<16xi32> into !m
  %r = linalg.generic {indexing_maps = [#swap, #id], iterator_types = ["parallel", "parallel"]} ins(%wide : !m) outs(%e : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  return %r : !m
}

// CHECK-LABEL: @across_dynamic_collapse
// CHECK:       %[[R:.*]] = linalg.generic {{.*}} ins(%a : tensor<?x?xi32>)
// CHECK:       affine.apply affine_map<(d0, d1)[s0] -> (((d0 * s0) + d1))>
// CHECK:       tensor.collapse_shape %[[R]]
func.func @across_dynamic_collapse(%a: tensor<?x?xi32>) -> tensor<?xi32> {
  %p = linalg.generic #matrix ins(%a : tensor<?x?xi32>) outs(%a : tensor<?x?xi32>) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> tensor<?x?xi32>
  %flat = tensor.collapse_shape %p [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %r = linalg.generic #unary ins(%flat : tensor<?xi32>) outs(%flat : tensor<?xi32>) {
  ^bb0(%x: i32, %o: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> tensor<?xi32>
  return %r : tensor<?xi32>
}

// The ops meet in a shape that both of theirs are collapses of.
// CHECK-LABEL: @common_shape
// CHECK:       linalg.generic {{.*}} outs(%{{.*}} : tensor<2x2x4xi32>)
func.func @common_shape(%a: !m, %e: tensor<2x8xi32>) -> tensor<2x8xi32> {
  %p = linalg.generic #matrix ins(%a : !m) outs(%a : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  %flat = tensor.collapse_shape %p [[0, 1]] : !m into tensor<16xi32>
  %wide = tensor.expand_shape %flat [[0, 1]] output_shape [2, 8] : tensor<16xi32> into tensor<2x8xi32>
  %r = linalg.generic #matrix ins(%wide : tensor<2x8xi32>) outs(%e : tensor<2x8xi32>) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> tensor<2x8xi32>
  return %r : tensor<2x8xi32>
}

// CHECK-LABEL: @named_op_joins_its_producer
// CHECK:       linalg.generic {{.*}} outs(%{{.*}} : tensor<2x2xi32>)
// CHECK-NOT:   linalg.add
func.func @named_op_joins_its_producer(%a: !v, %e: !v) -> tensor<2x2xi32> {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %sum = linalg.add ins(%p, %a : !v, !v) outs(%e : !v) -> !v
  %wide = tensor.expand_shape %sum [[0, 1]] output_shape [2, 2] : !v into tensor<2x2xi32>
  return %wide : tensor<2x2xi32>
}

// CHECK-LABEL: @matmul_keeps_its_name
// CHECK:       linalg.generic
// CHECK:       linalg.matmul
// CHECK-NEXT:  tensor.expand_shape
func.func @matmul_keeps_its_name(%a: !m, %b: !m) -> tensor<1x4x4xi32> {
  %p = linalg.generic #matrix ins(%a : !m) outs(%a : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  %product = linalg.matmul ins(%p, %a : !m, !m) outs(%b : !m) -> !m
  %wide = tensor.expand_shape %product [[0, 1], [2]] output_shape [1, 4, 4] : !m into tensor<1x4x4xi32>
  return %wide : tensor<1x4x4xi32>
}
