// RUN: INVALID

func.func @f() {
  // expected-error @below {{region expects 2 index arguments}}
  scf.forall (%a) in (2, 2) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected 2 lower bound values, got 1}}
  scf.forall (%a, %b) = (0) to (2, 2) step (1, 1) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{mapping attribute size must match op rank}}
  scf.forall (%a) in (2) {} {mapping = [#gpu.block<x>, #gpu.block<y>]}
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  %r = scf.forall (%a) in (2) shared_outs(%o = %t) -> tensor<4xf32> {
    scf.forall.in_parallel {
      // expected-error @below {{may only insert into an output block argument}}
      tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
    }
  }
  return
}

// -----

func.func @f() {
  scf.forall (%a) in (2) {
    // expected-error @below {{expected only tensor.parallel_insert_slice ops}}
    scf.forall.in_parallel {
      %0 = arith.constant 0 : i32
    }
  }
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{expected InParallelOpInterface parent}}
  tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-note @below {{required by region isolation constraints}}
  scf.scope : () -> () {
    // expected-error @below {{'arith.negf' op using value defined outside the region}}
    %0 = arith.negf %x : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects terminator operands to have the same type as results of the operation}}
  %r = scf.scope %x : (f32) -> i32 {
  ^bb0(%a: f32):
    // expected-note @below {{terminator}}
    scf.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects block arguments to have the same type as operands}}
  scf.scope %x : (f32) -> () {
  ^bb0(%a: i32):
  }
  return
}

// -----

func.func @f() {
  "some.op"() ({
    // expected-error @below {{'scf.yield' op expects parent op to be one of 'scf.execute_region, scf.for, scf.if, scf.index_switch, scf.scope, scf.while'}}
    scf.yield
  }) : () -> ()
  return
}

// -----

func.func @f(%c: i1, %x: f32) {
  // expected-error @below {{must have an else block if defining values}}
  %r = scf.if %c -> f32 {
    scf.yield %x : f32
  }
  return
}

// -----

func.func @f(%c: i1, %x: f32) {
  // expected-error @below {{expects its body to yield (f32)}}
  %r = scf.if %c -> f32 {
    scf.yield %x : f32
  } else {
  }
  return
}

// -----

func.func @f(%n: index, %c: i1) {
  // expected-error @below {{expects its body to yield (index)}}
  scf.while (%a = %n) : (index) -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{to yield the types of its results}}
  %r = scf.execute_region -> f32 {
    scf.yield %n : index
  }
  return
}
