// RUN: ROUNDTRIP

// CHECK-LABEL: @math
// CHECK: math.erfc %x fastmath<afn> : f32
// CHECK: math.clampf %x to [%x, %x] {tag} : f32
// CHECK: math.sincos %v : vector<2xf64>
// CHECK: math.isnan %v : vector<2xf64>
// CHECK: math.isinf %x {fastmath = #arith.fastmath<nnan>} : f32
func.func @math(%x: f32, %v: vector<2xf64>, %i: i32) {
  %0 = math.erfc %x fastmath<afn> : f32
  %1 = math.clampf %x to [%x, %x] {tag} : f32
  %2:2 = math.sincos %v : vector<2xf64>
  %3 = math.isnan %v : vector<2xf64>
  %4 = math.isinf %x {fastmath = #arith.fastmath<nnan>} : f32
  %5 = math.isfinite %x : f32
  %6 = math.isnormal %x : f32
  %7 = math.fpowi %x, %i : f32, i32
  %8 = math.fma %x, %x, %x fastmath<fast> : f32
  return
}
