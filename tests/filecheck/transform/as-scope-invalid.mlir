// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --verify-diagnostics

transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  // expected-error @below {{expects terminator operands to have the same type as results of the operation}}
  %0 = transform.as_scope %root : (!transform.any_op) -> !transform.any_op {
  ^bb0(%s: !transform.any_op):
    // expected-note @below {{terminator}}
    transform.yield
  }
}

// -----

transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  // expected-error @below {{result #0 has more than one potential consumer}}
  %0 = transform.select "a.b" in %root : (!transform.any_op) -> !transform.any_op
  // expected-note @below {{used here as operand #0}}
  // expected-note @below {{used here as operand #1}}
  transform.as_scope %0 after %0 : (!transform.any_op, !transform.any_op) -> () {
  ^bb0(%s: !transform.any_op):
  }
}

// -----

transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  // expected-error @below {{expects its body to take one op handle}}
  transform.as_scope %root : (!transform.any_op) -> () {
  }
}

// -----

transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
  // expected-note @below {{required by region isolation constraints}}
  transform.as_scope %root : (!transform.any_op) -> () {
  ^bb0(%s: !transform.any_op):
    // expected-error @below {{using value defined outside the region}}
    transform.print %root : !transform.any_op
  }
}

// -----

func.func @apart(%x: f32) -> (f32, f32) {
  %0 = arith.negf %x : f32
  %1 = math.exp %x : f32
  %2 = arith.negf %1 : f32
  return %0, %2 : f32, f32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    // expected-note @below {{not an interval}}
    %0 = transform.structured.match ops{["arith.negf"]} in %root : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{payload ops must form an interval unless insertion point is specified}}
    transform.as_scope %0 : (!transform.any_op) -> () {
    ^bb0(%s: !transform.any_op):
    }
    transform.yield
  }
}
