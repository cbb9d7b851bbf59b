// RUN: ROUNDTRIP

transform.sequence failures(propagate) {
^bb0(%a: !transform.any_op, %b: !transform.any_op, %c: !transform.any_op, %at: !transform.any_op):
  // CHECK: transform.as_scope %a : (!transform.any_op) -> () {
  transform.as_scope %a : (!transform.any_op) -> () {
  ^bb0(%s: !transform.any_op):
  }
  // CHECK: transform.as_scope %b before %at : (!transform.any_op, !transform.any_op) -> () attributes {note} {
  transform.as_scope %b before %at : (!transform.any_op, !transform.any_op) -> () attributes {note} {
  ^bb0(%s: !transform.any_op):
  }
  // CHECK: transform.as_scope %c after %at : (!transform.any_op, !transform.any_op) -> !transform.any_op {
  %0 = transform.as_scope %c after %at : (!transform.any_op, !transform.any_op) -> !transform.any_op {
  ^bb0(%s: !transform.any_op):
    transform.yield %s : !transform.any_op
  }
}
