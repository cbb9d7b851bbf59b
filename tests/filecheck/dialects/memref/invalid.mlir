// RUN: INVALID

func.func @f(%x: f32, %m: memref<4xf32>) {
  // expected-error @below {{an index for each dimension}}
  memref.store %x, %m[] : memref<4xf32>
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{to have the same shape}}
  %0 = memref.cast %m : memref<4xf32> to memref<5xf32>
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{offset 0 is out-of-bounds: 4 >= 4}}
  %0 = memref.subview %m[4] [1] [1] : memref<4xf32> to memref<1xf32, strided<[1], offset: 4>>
  return
}

// -----

func.func @f() {
  // expected-error @below {{does not reference a valid global memref}}
  %0 = memref.get_global @missing : memref<4xf32>
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{expected a permutation map}}
  %0 = memref.transpose %m (a) -> (a, a) : memref<4xf32> to memref<4x4xf32>
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{incorrect number of dynamic sizes}}
  %0 = memref.realloc %m : memref<4xf32> to memref<?xf32>
  return
}
