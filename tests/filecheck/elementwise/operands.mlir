// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops > %t && filecheck %s < %t
// RUN: grep -c linalg.generic %t | grep -x 6

#row = affine_map<(i) -> (i)>
#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>
#first = affine_map<(i, j) -> (i)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
#sum = {indexing_maps = [#id, #first], iterator_types = ["parallel", "reduction"]}
!v = tensor<4xi32>
!m = tensor<4x4xi32>

// CHECK-LABEL: @uniform_inputs
// CHECK:       %[[SEVEN:.*]] = arith.constant 7 : i32
// CHECK:       linalg.generic {{.*}} ins(%a : tensor<4xi32>)
// CHECK:       arith.addi %{{.*}}, %[[SEVEN]]
// CHECK-NEXT:  arith.muli %{{.*}}, %k
func.func @uniform_inputs(%a: !v, %e: !v, %k: i32) -> !v {
  %splat = arith.constant dense<7> : !v
  %filled = linalg.fill ins(%k : i32) outs(%e : !v) -> !v
  %r = linalg.generic {indexing_maps = [#row, #row, #row, #row], iterator_types = ["parallel"]} ins(%a, %splat, %filled : !v, !v, !v) outs(%e : !v) {
  ^bb0(%x: i32, %s: i32, %f: i32, %o: i32):
    %y = arith.addi %x, %s : i32
    %z = arith.muli %y, %f : i32
    linalg.yield %z : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @transposed_constant
// CHECK:       arith.constant dense<{{\[\[}}1, 4], [2, 5], [3, 6]]>
func.func @transposed_constant(%e: tensor<3x2xi32>) -> tensor<3x2xi32> {
  %c = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %r = linalg.generic {indexing_maps = [#id, #swap], iterator_types = ["parallel", "parallel"]} ins(%c : tensor<2x3xi32>) outs(%e : tensor<3x2xi32>) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> tensor<3x2xi32>
  return %r : tensor<3x2xi32>
}

// Multiplying by one changes nothing, but adding zero turns -0.0 into 0.0.
// CHECK-LABEL: @identities
// CHECK:       %[[SUM:.*]] = linalg.generic
// CHECK:       arith.addf
// CHECK:       return %a, %[[SUM]]
func.func @identities(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %product = linalg.generic #unary ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) {
  ^bb0(%x: f32, %o: f32):
    %y = arith.mulf %one, %x : f32
    linalg.yield %y : f32
  } -> tensor<4xf32>
  %sum = linalg.generic #unary ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) {
  ^bb0(%x: f32, %o: f32):
    %y = arith.addf %x, %zero : f32
    linalg.yield %y : f32
  } -> tensor<4xf32>
  return %product, %sum : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @unused_accumulator
// CHECK:       linalg.generic {{.*}} ins(%a : tensor<4x4xi32>) outs(%b : tensor<4xi32>)
// CHECK-NOT:   arith.muli
func.func @unused_accumulator(%a: !m, %b: !v, %c: !v) -> !v {
  %r:2 = linalg.generic {indexing_maps = [#id, #first, #first], iterator_types = ["parallel", "reduction"]} ins(%a : !m) outs(%b, %c : !v, !v) {
  ^bb0(%x: i32, %o: i32, %u: i32):
    %y = arith.addi %x, %o : i32
    %z = arith.muli %x, %u : i32
    linalg.yield %y, %z : i32, i32
  } -> (!v, !v)
  return %r#0 : !v
}

// CHECK-LABEL: @unread_output
// CHECK:       %[[EMPTY:.*]] = tensor.empty()
// CHECK:       linalg.generic {{.*}} outs(%[[EMPTY]] :
func.func @unread_output(%a: !v, %e: !v) -> !v {
  %r = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @diagonal_output
// CHECK:       linalg.generic {{.*}} outs(%b :
func.func @diagonal_output(%a: !v, %b: !m) -> !m {
  %r = linalg.generic {indexing_maps = [#row, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]} ins(%a : !v) outs(%b : !m) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !m
  return %r : !m
}

// The output shows through if the reduction has no iterations.
// CHECK-LABEL: @possibly_empty_reduction
// CHECK:       linalg.generic {{.*}} outs(%b :
func.func @possibly_empty_reduction(%a: tensor<4x?xi32>, %b: !v) -> !v {
  %r = linalg.generic #sum ins(%a : tensor<4x?xi32>) outs(%b : !v) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  return %r : !v
}
