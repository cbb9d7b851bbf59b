// RUN: ROUNDTRIP

// CHECK-LABEL: builtin.module @model attributes {torch.debug_module_name = "Net"}
// CHECK: ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64> {tag}
// CHECK: ml_program.global_load @seed : tensor<i64>
// CHECK: ml_program.global_store @seed = %s : tensor<i64> {tag}
module @model attributes {torch.debug_module_name = "Net"} {
  ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64> {tag}
  func.func @next() {
    %s = ml_program.global_load @seed : tensor<i64>
    ml_program.global_store @seed = %s : tensor<i64> {tag}
    return
  }
}
