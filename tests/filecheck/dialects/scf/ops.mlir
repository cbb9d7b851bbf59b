// RUN: ROUNDTRIP

// CHECK-LABEL: @loops
// CHECK: scf.for %i = %n to %n step %n iter_args(%a = %x) -> (f32) {
// CHECK: } {tag}
// CHECK: scf.for unsigned %j = %k to %k step %k : i32 {
func.func @loops(%n: index, %k: i32, %x: f32) {
  %r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 {
    scf.yield %a : f32
  } {tag}
  scf.for unsigned %j = %k to %k step %k : i32 {
  }
  return
}

// -----

// CHECK-LABEL: @branches
// CHECK: scf.if %c -> (index) {
// CHECK: }{tag}
// CHECK: scf.index_switch %n {tag}
func.func @branches(%c: i1, %n: index) {
  %r = scf.if %c -> index {
    scf.yield %n : index
  } else {
    scf.yield %n : index
  } {tag}
  scf.if %c {} else {}
  scf.index_switch %n {tag}
  case 2 {
    scf.yield
  }
  default {
  }
  return
}

// -----

// CHECK-LABEL: @whiles
// CHECK: scf.while () : () -> () {
// CHECK: scf.while (%a = %n) : (index) -> i1 {
// CHECK: } attributes {tag}
func.func @whiles(%c: i1, %n: index) {
  scf.while : () -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  %r = scf.while (%a = %n) : (index) -> i1 {
    scf.condition(%c) {tag} %c : i1
  } do {
  ^bb0(%b: i1):
    scf.yield %n : index
  } attributes {tag}
  return
}

// -----

// CHECK-LABEL: @regions
// CHECK:      scf.execute_region no_inline {
// CHECK-NEXT:   cf.br
// CHECK:        scf.yield
// CHECK-NEXT: } {tag}
func.func @regions(%n: index) {
  scf.execute_region no_inline {
    cf.br ^next
  ^next:
    scf.yield
  } {tag}
  %r = scf.execute_region -> index {
    scf.yield %n : index
  }
  return
}

// -----

// CHECK-LABEL: @parallel
// CHECK: "scf.parallel"(%n, %n, %n, %n, %n, %n) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}>
// CHECK: "scf.parallel"(%n, %n, %n, %x, %n) <{operandSegmentSizes = array<i32: 1, 1, 1, 2>}>
func.func @parallel(%n: index, %x: f32) {
  scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) {
  } {tag}
  %r:2 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x, %n) -> (f32, index) {
    scf.reduce(%x, %i : f32, index) {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }, {
    ^bb0(%a: index, %b: index):
      scf.reduce.return %b : index
    }
  }
  return
}

// -----

// CHECK-LABEL: @normalized
// CHECK:      scf.forall (%i, %j) in (4, %n) shared_outs(%o = %t) -> (tensor<4x?xf32>) {
// CHECK:        scf.forall.in_parallel {
// CHECK-NEXT:     tensor.parallel_insert_slice %x into %o[%i, %j] [1, 1] [1, 1] {tag} : tensor<f32> into tensor<4x?xf32>
// CHECK-NEXT:   }
// CHECK-NEXT: } {mapping = [#gpu.thread<y>, #gpu.thread<x>], tag}
func.func @normalized(%t: tensor<4x?xf32>, %x: tensor<f32>, %n: index) -> tensor<4x?xf32> {
  %r = scf.forall (%i, %j) in (4, %n) shared_outs(%o = %t) -> tensor<4x?xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %o[%i, %j] [1, 1] [1, 1] {tag} : tensor<f32> into tensor<4x?xf32>
    }
  } {mapping = [#gpu.thread<y>, #gpu.thread<x>], tag}
  return %r : tensor<4x?xf32>
}

// -----

// CHECK-LABEL: @bounded
// CHECK:      scf.forall (%i, %j) = (-2, %a) to (%b, 9) step (%a, 3) {
// CHECK-NEXT: }
// CHECK-NEXT: scf.forall (%k) in (8) {
// CHECK-NEXT: }
func.func @bounded(%a: index, %b: index) {
  scf.forall (%i, %j) = (-2, %a) to (%b, 9) step (%a, 3) {
  }
  scf.forall (%k) = (0) to (8) step (1) {
    scf.forall.in_parallel {}
  }
  return
}

// -----

// CHECK-LABEL: @two_outputs
// CHECK: shared_outs(%p = %t, %q = %t) -> (tensor<?xi8>, tensor<?xi8>)
func.func @two_outputs(%t: tensor<?xi8>, %x: tensor<?xi8>, %n: index) {
  %r:2 = scf.forall (%i) in (%n) shared_outs(%p = %t, %q = %t) -> (tensor<?xi8>, tensor<?xi8>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %q[%i] [%n] [%n] : tensor<?xi8> into tensor<?xi8>
    }
  }
  return
}

// -----

// CHECK-LABEL: @mappings
// CHECK: {mapping = [#gpu.block<z>, #gpu.block<x>]}
// CHECK: {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<15>]}
// CHECK: {mapping = [#gpu.warpgroup<x>]}
// CHECK: {mapping = [#gpu.lane<linear_dim_1>]}
// CHECK: {mapping = [#gpu.memory_space<workgroup>]}
func.func @mappings(%m: memref<4xf32, #gpu.address_space<workgroup>>) {
  scf.forall (%i, %j) in (2, 2) {} {mapping = [#gpu.block<z>, #gpu.block<x>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0xF>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.warpgroup<x>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.lane<linear_dim_1>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.memory_space<workgroup>]}
  return
}
