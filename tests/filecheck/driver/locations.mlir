// RUN: xdsl-ext opt %s --print-debuginfo | filecheck %s
// RUN: xdsl-opt %s --print-debuginfo | filecheck %s

// CHECK: @f(%a: i32 loc("{{.*}}locations.mlir":5:14))
func.func @f(%a: i32) {
  // CHECK: loc("{{.*}}locations.mlir":7:8)
  %0 = arith.addi %a, %a : i32
  // CHECK: loc("model.py":3:4)
  %1 = arith.addi %a, %a : i32 loc(#range)
  // CHECK: loc(fused["model.py":3:4, "layer"])
  %2 = arith.addi %a, %a : i32 loc(#fused)
  return
}
#range = loc("model.py":3:4 to :9)
#fused = loc(fused<"why">[#range, "layer"])
