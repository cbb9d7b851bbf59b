// RUN: INVALID

func.func @f(%n: index) {
  // expected-error @below {{are cast incompatible}}
  %0 = index.casts %n : index to index
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{are cast incompatible}}
  %0 = index.casts %n : index to index
  return
}
