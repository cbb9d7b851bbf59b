// RUN: xdsl-opt %s -p inline-scopes | filecheck %s
// RUN: %if mlir %{ xdsl-opt %s -p inline-scopes | mlir-opt-22 %}

// CHECK-LABEL: func.func @nested
// CHECK-NEXT:    %sum = arith.addi %x, %y
// CHECK-NEXT:    %product = arith.muli %sum, %x
// CHECK-NEXT:    func.return %product, %y
func.func @nested(%x: i32, %y: i32) -> (i32, i32) {
  %r:2 = scf.scope %x, %y : (i32, i32) -> (i32, i32) {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    %s = scf.scope %sum, %a : (i32, i32) -> i32 {
    ^bb0(%c: i32, %d: i32):
      %product = arith.muli %c, %d : i32
      scf.yield %product : i32
    }
    scf.yield %s, %b : i32, i32
  }
  scf.scope : () -> () {
  }
  return %r#0, %r#1 : i32, i32
}
