// RUN: INVALID

func.func @f(%i: i32) {
  // expected-error @below {{i32}}
  %0 = "llvm.intr.tanh"(%i) : (i32) -> i32
  return
}
