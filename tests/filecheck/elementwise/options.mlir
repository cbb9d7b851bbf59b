// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops | filecheck %s --check-prefix DEFAULT
// RUN: xdsl-ext opt %s -p 'linalg-fuse-elementwise-ops{fuse-named multi-use}' > %t && filecheck %s < %t
// RUN: grep -c linalg.generic %t | grep -x 2

#row = affine_map<(i) -> (i)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
!v = tensor<4xi32>
!m = tensor<4x4xi32>

// DEFAULT-LABEL: @named
// DEFAULT:       linalg.broadcast
// DEFAULT:       linalg.mul
// DEFAULT:       linalg.reduce
// CHECK-LABEL:   @named
// CHECK:         %[[PRODUCT:.*]] = linalg.matmul
// CHECK-NEXT:    linalg.generic {{.*}}"reduction"]} ins(%b, %[[PRODUCT]] :
// CHECK:         arith.muli
// CHECK-NEXT:    arith.addi
func.func @named(%a: !m, %b: !v) -> !v {
  %product = linalg.matmul ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  %wide = linalg.broadcast ins(%b : !v) outs(%a : !m) dimensions = [0]
  %scaled = linalg.mul ins(%product, %wide : !m, !m) outs(%a : !m) -> !m
  %r = linalg.reduce { arith.addi } ins(%scaled : !m) outs(%b : !v) dimensions = [1]
  return %r : !v
}

// DEFAULT-LABEL:   @kept_result
// DEFAULT-COUNT-2: linalg.generic
// CHECK-LABEL:     @kept_result
// CHECK:           %[[R:.*]], %[[P:.*]] = linalg.generic
// CHECK:           %[[SQUARE:.*]] = arith.muli
// CHECK-NEXT:      %[[DOUBLE:.*]] = arith.addi
// CHECK-NEXT:      linalg.yield %[[DOUBLE]], %[[SQUARE]]
// CHECK:           return %[[P]], %[[R]]
func.func @kept_result(%a: !v, %e: !v) -> (!v, !v) {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %p, %r : !v, !v
}
