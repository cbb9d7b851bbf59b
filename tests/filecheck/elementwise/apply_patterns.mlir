// RUN: xdsl-ext opt %s -p transform-interpreter | filecheck %s
// The pass leaves a schedule in the same module alone.
// RUN: xdsl-ext opt %s -p linalg-fuse-elementwise-ops | filecheck %s --check-prefix SCHEDULE

#row = affine_map<(i) -> (i)>
#unary = {indexing_maps = [#row, #row], iterator_types = ["parallel"]}
!v = tensor<4xi32>

module attributes {transform.with_named_sequence} {
  // The handle to the consumer follows it.
  // CHECK-LABEL: @payload
  // CHECK-NOT:   linalg.add
  // CHECK:       linalg.generic {{.*}} ins(%a : tensor<4xi32>) {{.*}}followed
  // CHECK-NOT:   linalg.generic
  func.func @payload(%a: !v, %e: !v) -> !v {
    %p = linalg.add ins(%a, %a : !v, !v) outs(%e : !v) -> !v
    %r = linalg.generic #unary ins(%p : !v) outs(%e : !v) {
    ^bb0(%x: i32, %o: i32):
      %y = arith.muli %x, %x : i32
      linalg.yield %y : i32
    } -> !v
    return %r : !v
  }

  // CHECK-LABEL: @inputs
  // CHECK:       linalg.generic {{.*}} ins(%a : tensor<4xi32>) outs(%e :
  func.func @inputs(%a: !v, %b: !v, %e: !v) -> !v {
    %r = linalg.generic {indexing_maps = [#row, #row, #row, #row], iterator_types = ["parallel"]} ins(%a, %b, %a : !v, !v, !v) outs(%e : !v) {
    ^bb0(%x: i32, %u: i32, %z: i32, %o: i32):
      %y = arith.muli %x, %z : i32
      linalg.yield %y : i32
    } -> !v
    return %r : !v
  }

  // SCHEDULE:         @__transform_main
  // SCHEDULE-COUNT-2: transform.structured.match
  // SCHEDULE:         transform.apply_patterns.linalg.fuse_elementwise_ops {fuse_named}
  // SCHEDULE:         transform.annotate
  // SCHEDULE:         transform.apply_patterns.linalg.erase_unnecessary_inputs
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %first, %second = transform.split_handle %functions : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %consumer = transform.structured.match ops{["linalg.generic"]} in %first : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %first {
      transform.apply_patterns.linalg.fuse_elementwise_ops {fuse_named}
    } : !transform.any_op
    transform.annotate %consumer "followed" : !transform.any_op
    transform.apply_patterns to %second {
      transform.apply_patterns.linalg.erase_unnecessary_inputs
    } : !transform.any_op
    transform.yield
  }
}
