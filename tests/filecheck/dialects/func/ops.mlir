// RUN: ROUNDTRIP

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
