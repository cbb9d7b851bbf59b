// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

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
