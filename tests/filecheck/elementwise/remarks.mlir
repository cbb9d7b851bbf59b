// RUN: xdsl-ext opt %s -p 'linalg-fuse-elementwise-ops{remarks multi-use}' --verify-diagnostics

#row = affine_map<(i) -> (i)>
#id = affine_map<(i, j) -> (i, j)>
#first = affine_map<(i, j) -> (i)>
#second = affine_map<(i, j) -> (j)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
#matrix = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
#sum = {indexing_maps = [#id, #first], iterator_types = ["parallel", "reduction"]}
!v = tensor<4xi32>
!m = tensor<4x4xi32>

func.func @reduction(%a: !m, %e: !v) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.generic #sum ins(%a : !m) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %o : i32
    linalg.yield %y : i32
  } -> !v
  // expected-remark @below {{operand #0 was not fused: the producer has a reduction loop}}
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

func.func @named(%a: !v, %e: !v) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.add ins(%a, %a : !v, !v) outs(%e : !v) -> !v
  // expected-remark @below {{operand #0 was not fused: the producer is a 'linalg.add', which takes the option 'fuse-named'}}
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

func.func @partly_written(%a: !v, %b: !m) -> !m {
  // expected-note @below {{producer}}
  %p = linalg.generic {indexing_maps = [#row, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]} ins(%a : !v) outs(%b : !m) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !m
  // expected-remark @below {{operand #0 was not fused: the producer does not write each element of result #0 once}}
  %r = linalg.generic #matrix ins(%p : !m) outs(%b : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  return %r : !m
}

func.func @two_indices(%a: !v, %e: !v) -> !v {
  // expected-note @+2 {{producer}}
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  // expected-remark @+2 {{operand #1 was not fused: the producer is read at more than one index}}
  // expected-remark @below {{operand #0 was not fused: the producer is read at more than one index}}
  %r = linalg.generic {indexing_maps = [#row, affine_map<(i) -> (3 - i)>, #row], iterator_types = ["parallel"]} ins(%p, %p : !v, !v) outs(%e : !v) {
  ^bb0(%x: i32, %z: i32, %o: i32):
    %y = arith.subi %x, %z : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

func.func @earlier_use(%a: !v, %e: !v) -> (!v, i32) {
  %c0 = arith.constant 0 : index
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  // expected-note @below {{other use}}
  %head = tensor.extract %p[%c0] : !v
  // expected-remark @below {{operand #0 was not fused: the producer has another use that does not come after the consumer}}
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r, %head : !v, i32
}

func.func @kept_under_broadcast(%a: !v, %e: !v, %f: !m) -> (!v, !m) {
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  // expected-remark @below {{operand #0 was not fused: the producer has other uses, and each element is not read exactly once}}
  %r = linalg.generic {indexing_maps = [#second, #id], iterator_types = ["parallel", "parallel"]} ins(%p : !v) outs(%f : !m) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !m
  // expected-note @below {{other use}}
  return %p, %r : !v, !m
}

func.func @write_between(%a: !v, %e: !v, %m: memref<i32>, %k: i32) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %n = memref.load %m[] : memref<i32>
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> !v
  // expected-note @below {{memory effect}}
  memref.store %k, %m[] : memref<i32>
  // expected-remark @below {{operand #0 was not fused: the producer touches memory that a later op also does}}
  %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

func.func @effect_under_broadcast(%a: !v, %e: !v, %f: !m, %m: memref<i32>) -> !m {
  // expected-note @+4 {{memory effect}}
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = memref.atomic_rmw addi %x, %m[] : (i32, memref<i32>) -> i32
    linalg.yield %y : i32
  } -> !v
  // expected-remark @below {{operand #0 was not fused: the producer has side effects, and the consumer has other loops}}
  %r = linalg.generic {indexing_maps = [#second, #id], iterator_types = ["parallel", "parallel"]} ins(%p : !v) outs(%f : !m) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !m
  return %r : !m
}

func.func @read_into_loop(%a: !v, %e: !v, %m: memref<i32>, %k: i32) -> !v {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  // expected-note @+4 {{memory effect}}
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %n = memref.load %m[] : memref<i32>
    %y = arith.addi %x, %n : i32
    linalg.yield %y : i32
  } -> !v
  %r = scf.for %i = %c1 to %c3 step %c1 iter_args(%sum = %e) -> !v {
    // expected-remark @below {{operand #0 was not fused: the producer touches memory, and is in another block}}
    %next = linalg.generic #unary ins(%p : !v) outs(%sum : !v) {
    ^bb0(%x: i32, %o: i32):
      %y = arith.addi %x, %o : i32
      linalg.yield %y : i32
    } -> !v
    memref.store %k, %m[] : memref<i32>
    scf.yield %next : !v
  }
  return %r : !v
}

// Two reversals would leave `%a` indexed by the loop alone, although it is longer than the loop.
func.func @extent_from_operand(%a: tensor<8xi32>, %e: !v) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, #row], iterator_types = ["parallel"]} ins(%a : tensor<8xi32>) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  // expected-remark @below {{operand #0 was not fused: an operand of the producer would change a loop's extent}}
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, #row], iterator_types = ["parallel"]} ins(%p : !v) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  return %r : !v
}

func.func private @sizes_disagree(%a: tensor<8xi32>, %d: tensor<?xi32>, %e: !v) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.generic #unary ins(%a : tensor<8xi32>) outs(%d : tensor<?xi32>) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> tensor<?xi32>
  // expected-remark @below {{operand #0 was not fused: the static sizes of the producer and the consumer disagree}}
  %r = linalg.generic #unary ins(%p : tensor<?xi32>) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> !v
  return %r : !v
}

func.func @reshaped_window(%a: !m, %e: !v) -> !v {
  // expected-note @below {{producer}}
  %p = linalg.generic #matrix ins(%a : !m) outs(%a : !m) {
  ^bb0(%x: i32, %o: i32):
    %y = arith.muli %x, %x : i32
    linalg.yield %y : i32
  } -> !m
  // expected-note @below {{reshape}}
  %flat = tensor.collapse_shape %p [[0, 1]] : !m into tensor<16xi32>
  // expected-remark @below {{operand #0 was not fused: a reshaped dimension does not have a loop of its own}}
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (3 * i)>, #row], iterator_types = ["parallel"]} ins(%flat : tensor<16xi32>) outs(%e : !v) {
  ^bb0(%x: i32, %o: i32):
    linalg.yield %x : i32
  } -> !v
  return %r : !v
}
