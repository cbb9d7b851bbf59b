// RUN: INVALID

func.func @f(%i: i32) {
  // expected-error @below {{i32}}
  %0 = math.erfc %i : i32
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{Expected 'to'}}
  %0 = math.clampf %x [%x, %x] : f32
  return
}
