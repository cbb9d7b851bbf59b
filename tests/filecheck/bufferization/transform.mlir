// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: @whole_module(%a: memref<4xf32>) -> memref<4xf32>
// CHECK:       linalg.copy ins(%a :
// CHECK:       one_shot_bufferize layout{IdentityLayoutMap} %root
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @whole_module(%a: tensor<4xf32>) -> tensor<4xf32> {
    return %a : tensor<4xf32>
  }
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    %new = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
      {bufferize_function_boundaries = true, memcpy_op = "linalg.copy"} : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK:       "memref.global"
// CHECK-LABEL: @one_function() -> tensor<2xi32>
// CHECK:       bufferization.to_tensor
// CHECK-LABEL: @other
// CHECK-NEXT:  tensor.empty
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @one_function() -> tensor<2xi32> attributes {chosen} {
    %a = arith.constant dense<[1, 2]> : tensor<2xi32>
    return %a : tensor<2xi32>
  }
  func.func @other() -> tensor<2xi32> {
    %e = tensor.empty() : tensor<2xi32>
    return %e : tensor<2xi32>
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match attributes {chosen} in %root : (!op) -> !op
    %new = transform.bufferization.one_shot_bufferize %f : (!op) -> !op
    transform.yield
  }
}

// -----

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  // expected-note @below {{when applied}}
  func.func @signature_alone(%a: tensor<4xf32>) {
    return
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    // expected-error @below {{expected module target}}
    %new = transform.bufferization.one_shot_bufferize %f {bufferize_function_boundaries = true} : (!op) -> !op
    transform.yield
  }
}
