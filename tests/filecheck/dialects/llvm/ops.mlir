// RUN: ROUNDTRIP

// CHECK-LABEL: @intrinsics
// CHECK: llvm.intr.maximum(%x, %x) : (f32, f32) -> f32
// CHECK: llvm.intr.umin(%i, %i) : (i32, i32) -> i32
// CHECK: llvm.intr.tanh(%v) : (vector<4xf32>) -> vector<4xf32>
func.func @intrinsics(%x: f32, %i: i32, %v: vector<4xf32>) {
  %0 = llvm.intr.maximum(%x, %x) : (f32, f32) -> f32
  %1 = llvm.intr.umin(%i, %i) : (i32, i32) -> i32
  %2 = llvm.intr.tanh(%v) : (vector<4xf32>) -> vector<4xf32>
  return
}
