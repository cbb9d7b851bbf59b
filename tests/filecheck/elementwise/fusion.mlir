// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops > %t && filecheck %s < %t
// RUN: grep -c linalg.generic %t | grep -x 11

#row = affine_map<(i) -> (i)>
#id = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>
#first = affine_map<(i, j) -> (i)>
#second = affine_map<(i, j) -> (j)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
#binary = {indexing_maps = [#row, #row, #row], iterator_types = ["parallel"]}
#matrix = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
#sum = {indexing_maps = [#id, #first], iterator_types = ["parallel", "reduction"]}
!v = tensor<4xi32>
!m = tensor<4x4xi32>

// Equal operands of the producer and the consumer become one.
// CHECK-LABEL: @chain
// CHECK:       linalg.generic {{.*}} ins(%a : tensor<4xi32>)
// CHECK-NEXT:  ^{{.*}}(%[[A:.*]]: i32, %{{.*}}: i32):
// CHECK-NEXT:  %[[P:.*]] = arith.muli %[[A]], %[[A]]
// CHECK-NEXT:  arith.subi %[[P]], %[[A]]
func.func @chain(%a: !v, %e: !v) -> !v {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic #binary ins(%p, %a : !v, !v) outs(%e : !v) {
  ^bb0(%x: i32, %z: i32, %o: i32):
    %y = arith.subi %x, %z : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @diamond
// CHECK:       linalg.generic
// CHECK:       arith.muli
// CHECK-NEXT:  arith.addi
// CHECK-NEXT:  arith.xori
// CHECK-NEXT:  linalg.yield
func.func @diamond(%a: !v, %e: !v) -> !v {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %q = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic #binary ins(%p, %q : !v, !v) outs(%e : !v) {
  ^bb0(%x: i32, %z: i32, %o: i32):
    %y = arith.xori %x, %z : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @index_through_transpose
// CHECK:       linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0, d1)>]
// CHECK:       %[[J:.*]] = linalg.index 1
// CHECK-NEXT:  arith.index_cast %[[J]]
func.func @index_through_transpose(%a: !m, %e: !m) -> !m {
  %p = linalg.generic #matrix ins(%a : !m) outs(%e : !m) {
  ^bb0(%x: i32, %o: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> !m
  %r = linalg.generic {indexing_maps = [#swap, #id], iterator_types = ["parallel", "parallel"]} ins(%p : !m) outs(%e : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  return %r : !m
}

// CHECK-LABEL: @index_through_window
// CHECK:       linalg.generic {indexing_maps = [affine_map<(d0) -> (((d0 * 2) + 1))>,
// CHECK:       %[[I:.*]] = linalg.index 0
// CHECK-NEXT:  affine.apply affine_map<(d0) -> (((d0 * 2) + 1))>{{ ?}}(%[[I]])
func.func @index_through_window(%a: tensor<8xi32>, %e: !v) -> !v {
  %p = linalg.generic #unary ins(%a : tensor<8xi32>) outs(%a : tensor<8xi32>) {
  ^bb0(%x: i32, %o: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> tensor<8xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i + 1)>, #row], iterator_types = ["parallel"]} ins(%p : tensor<8xi32>) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// An output that the producer reads becomes an input.
// CHECK-LABEL: @producer_reads_outs
// CHECK:       linalg.generic {{.*}} ins(%a, %b : tensor<4xi32>, tensor<4xi32>) outs(%{{.*}} : tensor<4x4xi32>)
func.func @producer_reads_outs(%a: !v, %b: !v, %e: !m) -> !m {
  %p = linalg.generic #unary ins(%a : !v) outs(%b : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %o : i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic {indexing_maps = [#second, #id], iterator_types = ["parallel", "parallel"]} ins(%p : !v) outs(%e : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  return %r : !m
}

// Only the broadcast gave the reduction its length, so its output stays as an unread input.
// CHECK-LABEL: @length_of_reduction
// CHECK:       linalg.generic {{.*}} ins(%a, %{{.*}} : tensor<4xi32>, tensor<4x?xi32>) outs(%b :
func.func @length_of_reduction(%a: !v, %b: !v, %e: tensor<4x?xi32>) -> !v {
  %p = linalg.generic {indexing_maps = [#first, #id], iterator_types = ["parallel", "parallel"]} ins(%a : !v) outs(%e : tensor<4x?xi32>) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> tensor<4x?xi32>
  %r = linalg.generic #sum ins(%p : tensor<4x?xi32>) outs(%b : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %o : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @both_results
// CHECK:       linalg.generic {{.*}} ins(%a : tensor<4xi32>)
func.func @both_results(%a: !v, %e: !v) -> !v {
  %p:2 = linalg.generic #binary ins(%a : !v) outs(%e, %e : !v, !v) {
  ^bb0(%x: i32, %o: i32, %u: i32):
    %y = arith.muli %x, %x : i32
    %z = arith.addi %x, %x : i32
    linalg.yield %y, %z : i32, i32
  } -> (!v, !v)
  %r = linalg.generic #binary ins(%p#0, %p#1 : !v, !v) outs(%e : !v) {
  ^bb0(%x: i32, %z: i32, %o: i32):
    %y = arith.subi %x, %z : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @size_and_cast_of_result
// CHECK:       tensor.dim %{{[ae]}},
// CHECK:       linalg.generic {{.*}} ins(%a : tensor<?xi32>)
func.func @size_and_cast_of_result(%a: tensor<?xi32>, %e: tensor<?xi32>, %f: !v) -> (!v, index) {
  %c0 = arith.constant 0 : index
  %p = linalg.generic #unary ins(%a : tensor<?xi32>) outs(%e : tensor<?xi32>) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> tensor<?xi32>
  %size = tensor.dim %p, %c0 : tensor<?xi32>
  %static = tensor.cast %p : tensor<?xi32> to !v
  %r = linalg.generic #unary ins(%static : !v) outs(%f : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r, %size : !v, index
}

// CHECK-LABEL: @reads_memory
// CHECK:       linalg.generic
// CHECK:       memref.load
// CHECK:       memref.store
func.func @reads_memory(%a: !v, %e: !v, %m: memref<i32>, %k: i32) -> !v {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %n = memref.load %m[] : memref<i32>
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  memref.store %k, %m[] : memref<i32>
  return %r : !v
}

// CHECK-LABEL: @writes_memory_once
// CHECK:       linalg.generic
// CHECK:       memref.atomic_rmw
// CHECK-NOT:   memref.atomic_rmw
func.func @writes_memory_once(%a: !v, %e: !v, %m: memref<i32>) -> !v {
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = memref.atomic_rmw addi %x, %m[] : (i32, memref<i32>) -> i32
    linalg.yield %y : i32
  } -> !v
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

// CHECK-LABEL: @into_loop
// CHECK:       scf.for
// CHECK:       linalg.generic
func.func @into_loop(%a: !v, %e: !v) -> !v {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  %r = scf.for %i = %c1 to %c3 step %c1 iter_args(%sum = %e) -> !v {
    %next = linalg.generic #unary ins(%p : !v) outs(%sum : !v) {
    ^bb0(%x: i32, %o: i32):
      %y = arith.addi %x, %o : i32
      linalg.yield %y : i32
    } -> !v
    scf.yield %next : !v
  }
  return %r : !v
}
