// RUN: INVALID

func.func @f(%i: i32) {
  // expected-error @below {{expected one of eq, ne}}
  %0 = arith.cmpi less, %i, %i : i32
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{are cast incompatible}}
  %0 = arith.extf %x : f32 to f16
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{are cast incompatible}}
  %0 = arith.fptosi %v : vector<4xf32> to vector<2xi32>
  return
}

// -----

func.func @f(%x: f32, %k: vector<4xi1>) {
  // expected-error @below {{the same shape as the result}}
  %0 = arith.select %k, %x, %x : vector<4xi1>, f32
  return
}
