// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

// CHECK: func.func private @declared(memref<4xf32> {llvm.noalias}, i32) -> (f32 {some.result}) attributes {llvm.emit_c_interface}
// CHECK: func.func private @named(i32 {some.argument}) -> ()
func.func private @declared(memref<4xf32> {llvm.noalias}, i32) -> (f32 {some.result}) attributes {llvm.emit_c_interface}
func.func private @named(%x: i32 {some.argument})

// -----

// CHECK-LABEL: func.func @calls
// CHECK: func.call @calls(%x) {no_inline} : (i32) -> i32
// CHECK: %f = func.constant {tag} @calls : (i32) -> i32
// CHECK: func.call_indirect %f(%x) {tag} : (i32) -> i32
func.func @calls(%x: i32 {some.argument}) -> (i32 {some.result}) attributes {no_inline} {
  %0 = call @calls(%x) {no_inline} : (i32) -> i32
  %f = constant {tag} @calls : (i32) -> i32
  %1 = call_indirect %f(%x) {tag} : (i32) -> i32
  return {tag} %1 : i32
}

// -----

// CHECK-LABEL: func.func @returns_function() -> (() -> ()) {
func.func private @nothing()
func.func @returns_function() -> (() -> ()) {
  %f = constant @nothing : () -> ()
  return %f : () -> ()
}

// -----

// CHECK-LABEL: @branches
// CHECK: cf.cond_br %c weights([9, 1]), ^{{.*}}(%x : i32), ^
func.func @branches(%c: i1, %x: i32) {
  cf.assert %c, "holds" {tag}
  cf.cond_br %c weights([9, 1]), ^choose(%x : i32), ^done
^choose(%y: i32):
  cf.switch %y : i32, [
    default: ^done,
    -1: ^choose(%y : i32)
  ] {tag}
^done:
  %p = ub.poison : i32
  return
}

// -----

// CHECK: #dlti.dl_spec<i64 = dense<64> : vector<2xi64>, "dlti.endianness" = "little">
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<i64, dense<64> : vector<2xi64>>, "dlti.endianness" = "little">} {
}

// -----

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
