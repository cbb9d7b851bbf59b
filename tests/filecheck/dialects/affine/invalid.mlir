// RUN: INVALID

func.func @f(%n: index, %m: memref<4xf32>) {
  // expected-error @below {{at least one of the multiply operands has to be either a constant or symbolic}}
  %0 = affine.load %m[%n * %n] : memref<4xf32>
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{right operand of mod has to be either a constant or symbolic}}
  %0 = affine.apply affine_map<(a, b) -> (a mod b)>(%n, %n)
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{num results must equal memref rank}}
  %0 = affine.load %m[0, 0] : memref<4xf32>
  return
}

// -----

func.func @f() {
  affine.for %a = 0 to 4 {
    // expected-error @below {{cannot be used as a symbol}}
    affine.for %b = 0 to %a {
    }
  }
  return
}

// -----

func.func @f(%mi: memref<4xindex>) {
  affine.for %a = 0 to 4 {
    %b = affine.load %mi[%a] : memref<4xindex>
    // expected-error @below {{cannot be used as a dimension id}}
    %0 = affine.load %mi[%b] : memref<4xindex>
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected step to be a positive integer}}
  affine.for %a = 0 to 4 step 0 {
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects its body to yield (f32)}}
  %r = affine.for %a = 0 to 4 iter_args(%b = %x) -> f32 {
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{symbol operand count and integer set symbol count must match}}
  affine.if affine_set<(a)[b] : (a >= b)>(%n) {
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{a step for each loop}}
  affine.parallel (%a, %b) = (0) to (4, 4) {
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{a reduction must be specified for each output}}
  %r = affine.parallel (%a) = (0) to (4) -> f32 {
    affine.yield %x : f32
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected one of addf}}
  affine.parallel (%a) = (0) to (4) reduce ("sum") {
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{at least one result}}
  %0 = affine.max affine_map<() -> ()>()
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{a basis element for each index}}
  %0:3 = affine.delinearize_index %n into (4) : index, index, index
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{statically non-positive}}
  %0:2 = affine.delinearize_index %n into (4, 0) : index, index
  return
}

// -----

func.func @f(%n: index, %m: memref<4xf32>) {
  // expected-error @below {{incorrect number of operands}}
  affine.dma_wait %m[0], %n, %n : memref<4xf32>
  return
}

// -----

func.func @f(%m: memref<4xf32>) {
  // expected-error @below {{a locality from 0 to 3}}
  affine.prefetch %m[0], read, locality<4>, data : memref<4xf32>
  return
}
