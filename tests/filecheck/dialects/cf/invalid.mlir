// RUN: INVALID

func.func @f(%x: f32) {
  // expected-error @below {{arguments of successor #0}}
  cf.br ^next(%x : f32)
  ^next(%a: i32):
  return
}
