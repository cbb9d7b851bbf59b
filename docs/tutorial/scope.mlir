// Two products of constants. The schedule lets canonicalization see only the first.
func.func @entry(%x: i32) -> i32 {
  %six = arith.constant {hot} 6 : i32
  %square = arith.muli %six, %six {hot} : i32
  %two = arith.constant 2 : i32
  %four = arith.muli %two, %two : i32
  %sum = arith.addi %square, %four : i32
  %result = arith.addi %x, %sum : i32
  return %result : i32
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %hot = transform.structured.match attributes {hot} in %root
        : (!transform.any_op) -> !transform.any_op
    transform.as_scope %hot : (!transform.any_op) -> () {
    ^bb0(%scope: !transform.any_op):
      transform.apply_patterns to %scope {
        transform.apply_patterns.canonicalization
      } : !transform.any_op
    }
    transform.yield
  }
}
