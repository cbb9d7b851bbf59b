// RUN: xdsl-opt %s -p transform-interpreter | filecheck %s

!op = !transform.any_op

// CHECK-LABEL: func.func @before
// CHECK-NEXT:    %exp = math.exp %y
// CHECK-NEXT:    %neg = arith.negf %x
// CHECK-NEXT:    %abs = math.absf %neg
// CHECK-NEXT:    %log = math.log %exp
// CHECK-NEXT:    func.return %abs, %log
func.func @before(%x: f32, %y: f32) -> (f32, f32) {
  %neg = arith.negf %x {before} : f32
  %abs = math.absf %neg {before} : f32
  %exp = math.exp %y : f32
  %log = math.log %exp {before_this} : f32
  return %abs, %log : f32, f32
}

// CHECK-LABEL: func.func @after
// CHECK-NEXT:    %exp = math.exp %y
// CHECK-NEXT:    %log = math.log %exp
// CHECK-NEXT:    %neg = arith.negf %x
// CHECK-NEXT:    func.return %neg, %log
func.func @after(%x: f32, %y: f32) -> (f32, f32) {
  %neg = arith.negf %x {after} : f32
  %exp = math.exp %y : f32
  %log = math.log %exp {after_this} : f32
  return %neg, %log : f32, f32
}

// Only the scoped ops fold: to them, the 5 is an unknown.
// CHECK-LABEL: func.func @in_part
// CHECK-NEXT:    %five = arith.constant 5
// CHECK-NEXT:    %nine = arith.constant 9
// CHECK-NEXT:    %product = arith.constant 42
// CHECK-NEXT:    %sum = arith.addi %five, %product
// CHECK-NEXT:    %rest = arith.subi %sum, %nine
func.func @in_part() -> i32 {
  %five = arith.constant 5 : i32
  %six = arith.constant {part} 6 : i32
  %seven = arith.constant {part} 7 : i32
  %product = arith.muli %six, %seven {part} : i32
  %sum = arith.addi %product, %five {part} : i32
  %nine = arith.constant 9 : i32
  %rest = arith.subi %sum, %nine {before_rest} : i32
  return %rest : i32
}

// CHECK-LABEL: func.func @interval
// CHECK-NEXT:    %six = arith.constant 6
// CHECK-NEXT:    %square = arith.constant 49
// CHECK-NEXT:    %sum = arith.addi %six, %square
func.func @interval() -> i32 {
  %six = arith.constant 6 : i32
  %seven = arith.constant {interval} 7 : i32
  %square = arith.muli %seven, %seven {interval} : i32
  %sum = arith.addi %six, %square : i32
  return %sum : i32
}

// CHECK-LABEL: func.func @one_op
// CHECK-NEXT:    %six = arith.constant 6
// CHECK-NEXT:    %square = arith.muli %six, %six
func.func @one_op() -> i32 {
  %six = arith.constant 6 : i32
  %square = arith.muli %six, %six {alone} : i32
  return %square : i32
}

// CHECK-LABEL: func.func @second_alternative
// CHECK-NEXT:    %square = arith.constant 49 : i32
// CHECK-NEXT:    func.return %square
func.func @second_alternative() -> i32 {
  %seven = arith.constant {tried} 7 : i32
  %square = arith.muli %seven, %seven {tried} : i32
  return %square : i32
}

// CHECK-LABEL: transform.named_sequence @fold
module attributes {transform.with_named_sequence} {
  transform.named_sequence @fold(%scope: !op {transform.readonly}) {
    transform.apply_patterns to %scope {
      transform.apply_patterns.canonicalization
    } : !op
    transform.yield
  }

  transform.named_sequence @__transform_main(%root: !op) {
    %0 = transform.structured.match attributes {before} in %root : (!op) -> !op
    %1 = transform.structured.match attributes {before_this} in %root : (!op) -> !op
    transform.as_scope %0 before %1 : (!op, !op) -> () {
    ^bb0(%scope: !op):
    }

    %2 = transform.structured.match attributes {after} in %root : (!op) -> !op
    %3 = transform.structured.match attributes {after_this} in %root : (!op) -> !op
    transform.as_scope %2 after %3 : (!op, !op) -> () {
    ^bb0(%scope: !op):
    }

    %4 = transform.structured.match attributes {part} in %root : (!op) -> !op
    %5 = transform.structured.match attributes {before_rest} in %root : (!op) -> !op
    transform.as_scope %4 before %5 : (!op, !op) -> () {
    ^bb0(%scope: !op):
      transform.include @fold failures(propagate) (%scope) : (!op) -> ()
    }

    %6 = transform.structured.match attributes {interval} in %root : (!op) -> !op
    transform.as_scope %6 : (!op) -> () {
    ^bb0(%scope: !op):
      transform.include @fold failures(propagate) (%scope) : (!op) -> ()
    }

    %7 = transform.structured.match attributes {alone} in %root : (!op) -> !op
    transform.as_scope %7 : (!op) -> () {
    ^bb0(%scope: !op):
      transform.include @fold failures(propagate) (%scope) : (!op) -> ()
    }

    %8 = transform.structured.match attributes {tried} in %root : (!op) -> !op
    transform.as_scope %8 : (!op) -> () {
    ^bb0(%scope: !op):
      transform.alternatives %scope : !op {
      ^bb0(%same: !op):
        transform.match.operation_name %same ["func.func"] : !op
      }, {
      ^bb0(%same: !op):
        transform.include @fold failures(propagate) (%same) : (!op) -> ()
      }
    }
    transform.yield
  }
}
