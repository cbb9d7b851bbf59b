// RUN: xdsl-ext opt %s --split-input-file --allow-unregistered-dialect --verify-diagnostics

func.func @f() {
  // expected-error @below {{region expects 2 index arguments}}
  scf.forall (%a) in (2, 2) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected 2 lower bound values, got 1}}
  scf.forall (%a, %b) = (0) to (2, 2) step (1, 1) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{mapping attribute size must match op rank}}
  scf.forall (%a) in (2) {} {mapping = [#gpu.block<x>, #gpu.block<y>]}
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected one of x, y, z}}
  scf.forall (%a) in (2) {} {mapping = [#gpu.block<w>]}
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  %r = scf.forall (%a) in (2) shared_outs(%o = %t) -> tensor<4xf32> {
    scf.forall.in_parallel {
      // expected-error @below {{may only insert into an output block argument}}
      tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
    }
  }
  return
}

// -----

func.func @f() {
  scf.forall (%a) in (2) {
    // expected-error @below {{expected only tensor.parallel_insert_slice ops}}
    scf.forall.in_parallel {
      %0 = arith.constant 0 : i32
    }
  }
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{expected InParallelOpInterface parent}}
  tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-note @below {{required by region isolation constraints}}
  scf.scope : () -> () {
    // expected-error @below {{'arith.negf' op using value defined outside the region}}
    %0 = arith.negf %x : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects terminator operands to have the same type as results of the operation}}
  %r = scf.scope %x : (f32) -> i32 {
  ^bb0(%a: f32):
    // expected-note @below {{terminator}}
    scf.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects block arguments to have the same type as operands}}
  scf.scope %x : (f32) -> () {
  ^bb0(%a: i32):
  }
  return
}

// -----

func.func @f() {
  "some.op"() ({
    // expected-error @below {{'scf.yield' op expects parent op to be one of 'scf.execute_region, scf.for, scf.if, scf.index_switch, scf.scope, scf.while'}}
    scf.yield
  }) : () -> ()
  return
}

// -----

func.func @f(%c: i1, %x: f32) {
  // expected-error @below {{must have an else block if defining values}}
  %r = scf.if %c -> f32 {
    scf.yield %x : f32
  }
  return
}

// -----

func.func @f(%c: i1, %x: f32) {
  // expected-error @below {{expects its body to yield (f32)}}
  %r = scf.if %c -> f32 {
    scf.yield %x : f32
  } else {
  }
  return
}

// -----

func.func @f(%n: index, %c: i1) {
  // expected-error @below {{expects its body to yield (index)}}
  scf.while (%a = %n) : (index) -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{to yield the types of its results}}
  %r = scf.execute_region -> f32 {
    scf.yield %n : index
  }
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{arguments of successor #0}}
  cf.br ^next(%x : f32)
  ^next(%a: i32):
  return
}

// -----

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

// -----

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

func.func @f(%n: index) {
  // expected-error @below {{are cast incompatible}}
  %0 = index.casts %n : index to index
  return
}

// -----

func.func @f(%x: f32, %k: vector<4xi1>) {
  // expected-error @below {{the same shape as the result}}
  %0 = arith.select %k, %x, %x : vector<4xi1>, f32
  return
}

// -----

func.func @f() {
  // expected-error @below {{out of range for type}}
  %0 = arith.constant dense<0x12345> : tensor<f16>
  return
}

// -----

func.func @f() {
  // expected-error @below {{incorrect number of dynamic sizes, has 0, expected 1}}
  %0 = tensor.empty() : tensor<?xf32>
  return
}

// -----

func.func @f(%n: index, %t: tensor<4xf32>) {
  // expected-error @below {{incorrect number of indices: expected 1, got 2}}
  %0 = tensor.extract %t[%n, %n] : tensor<4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{size mismatch}}
  %0 = tensor.extract_slice %t[0] [2] [1] : tensor<4xf32> to tensor<3xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{slice along dimension 0 runs out-of-bounds: 4 >= 4}}
  %0 = tensor.insert_slice %t into %t[1] [4] [1] : tensor<4xf32> into tensor<4xf32>
  return
}

// -----

func.func @f(%tt: tensor<2x2xf32>) {
  // expected-error @below {{to be static value of 4}}
  %0 = tensor.collapse_shape %tt [[0, 1]] : tensor<2x2xf32> into tensor<5xf32>
  return
}

// -----

func.func @f(%x: f32, %t: tensor<4xf32>) {
  // expected-error @below {{does not match the inferred type}}
  %0 = tensor.pad %t low[1] high[1] {
  ^bb0(%a: index):
    tensor.yield %x : f32
  } : tensor<4xf32> to tensor<7xf32>
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expects its body to take (index)}}
  %0 = tensor.generate {
    tensor.yield %x : f32
  } : tensor<4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error @below {{are cast incompatible}}
  %0 = tensor.bitcast %t : tensor<4xf32> to tensor<4xi16>
  return
}

// -----

func.func @f(%t: tensor<4xf32>, %co: tensor<3x1xindex>) {
  // expected-error @below {{does not hold the slices}}
  %0 = tensor.gather %t[%co] gather_dims([0]) : (tensor<4xf32>, tensor<3x1xindex>) -> tensor<4xf32>
  return
}

// -----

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

// -----

func.func @f() {
  // expected-error @below {{reference to undefined function 'missing'}}
  %0 = func.constant @missing : () -> ()
  return
}

// -----

func.func @f() {
  // expected-error @below {{undefined global: @missing}}
  %0 = ml_program.global_load @missing : i32
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{different number of elements}}
  %0 = vector.shape_cast %v : vector<4xf32> to vector<2x3xf32>
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{to lie within the vector}}
  %0 = vector.extract_strided_slice %v {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{the dimensions that are not reduced}}
  %0 = vector.multi_reduction <add>, %v, %v [0] : vector<4xf32> to vector<4xf32>
  return
}

// -----

func.func @f(%x: f32, %v: vector<4xf32>) {
  // expected-error @below {{an indexing map for each vector operand}}
  %0 = vector.contract {indexing_maps = [], iterator_types = []} %v, %v, %x : vector<4xf32>, vector<4xf32> into f32
  return
}

// -----

// expected-error @below {{custom op 'vector.scan' is unknown}}
vector.scan

// -----

// expected-error @below {{uses a value that is defined inside it}}
scf.forall (%i) in (%i) {}

// -----

// expected-error @below {{an attribute dictionary for each argument}}
"func.func"() <{sym_name = "f", function_type = (i32) -> (), arg_attrs = []}> ({}) : () -> ()

// -----

func.func @block_defined_twice() {
  cf.br ^next
^next:
  cf.br ^next
// expected-error @below {{redefinition of block '^next'}}
^next:
  return
}

// -----

// expected-error @below {{cannot hold escaped characters}}
"some.op\0A"() : () -> ()

// -----

// expected-error @below {{visibility expected to be one of}}
"func.func"() <{sym_name = "f", function_type = () -> (), sym_visibility = "secret"}> ({}) : () -> ()

// -----

// The verifier of the return trips over its parent.
// expected-error @below {{'function_type' expected}}
"func.func"() <{sym_name = "f"}> ({
  "func.return"() : () -> ()
}) : () -> ()
