// RUN: xdsl-ext opt %s -p transform-interpreter | filecheck %s

// A handle follows a loop that loses an iter arg, and an op that takes other types.
// CHECK-LABEL: func.func @f
// CHECK:         scf.for {{.*}} -> (tensor<4xf32>)
// CHECK-NEXT:      linalg.exp {followed} {{.*}} -> tensor<4xf32>
// CHECK:         } {followed}
// CHECK-NEXT:    tensor.cast
func.func @f(%a: tensor<4xf32>, %n: index) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %vague = tensor.cast %a : tensor<4xf32> to tensor<?xf32>
  %r:2 = scf.for %i = %c1 to %n step %c1 iter_args(%same = %n, %t = %vague) -> (index, tensor<?xf32>) {
    %new = linalg.exp ins(%t : tensor<?xf32>) outs(%t : tensor<?xf32>) -> tensor<?xf32>
    scf.yield %same, %new : index, tensor<?xf32>
  }
  return %r#1 : tensor<?xf32>
}

// CHECK-LABEL: func.func @empty
// CHECK-NEXT:    %shared = tensor.empty() : tensor<8xf32>
// CHECK-NEXT:    %kept = tensor.extract_slice %shared
// CHECK-NEXT:    %[[N:.*]] = affine.apply affine_map<(d0) -> ((d0 * 2))> (%n)
// CHECK-NEXT:    tensor.empty(%[[N]]) : tensor<?xf32>
// CHECK-NEXT:    func.return
func.func @empty(%n: index) -> (tensor<8xf32>, tensor<2xf32>, tensor<?xf32>) {
  %shared = tensor.empty() : tensor<8xf32>
  %kept = tensor.extract_slice %shared[0] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %e = tensor.empty() : tensor<8x8xf32>
  %tile = tensor.extract_slice %e[0, 0] [%n, 2] [1, 1] : tensor<8x8xf32> to tensor<?x2xf32>
  %flat = tensor.collapse_shape %tile [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
  return %shared, %kept, %flat : tensor<8xf32>, tensor<2xf32>, tensor<?xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %ops = transform.structured.match ops{["scf.for", "linalg.exp"]} in %root : (!op) -> !op
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty {fold_single_use_only = true}
    } : !op
    transform.annotate %ops "followed" : !op
    transform.yield
  }
}
