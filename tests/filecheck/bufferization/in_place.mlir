// RUN: xdsl-ext opt %s -p 'one-shot-bufferize{bufferize-function-boundaries buffer-alignment=0}' \
// RUN:   | filecheck %s

!t = tensor<8xf32>

// A result is computed in the buffer that is returned, and an input that dies is overwritten.
// CHECK-LABEL: @chain
// CHECK:       [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  linalg.exp ins(%a : memref<8xf32>) outs([[R]] :
// CHECK-NEXT:  linalg.add ins([[R]], %a : {{.*}}) outs([[R]] :
// CHECK-NEXT:  return [[R]]
func.func @chain(%a: !t) -> !t {
  %e = tensor.empty() : !t
  %x = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %y = linalg.add ins(%x, %a : !t, !t) outs(%e : !t) -> !t
  return %y : !t
}

// Each use of an empty tensor has its own buffer, which is freed as soon as it is dead.
// CHECK-LABEL: @empty_twice
// CHECK:       [[X:%.*]] = memref.alloc()
// CHECK-NEXT:  memref.store %v, [[X]]
// CHECK-NEXT:  [[Y:%.*]] = memref.alloc()
// CHECK-NEXT:  memref.store %w, [[Y]]
// CHECK-NEXT:  memref.load [[X]]
// CHECK-NEXT:  memref.dealloc [[X]]
// CHECK-NEXT:  return [[Y]]
func.func @empty_twice(%v: f32, %w: f32, %i: index) -> (!t, f32) {
  %e = tensor.empty() : !t
  %x = tensor.insert %v into %e[%i] : !t
  %y = tensor.insert %w into %e[%i] : !t
  %r = tensor.extract %x[%i] : !t
  return %y, %r : !t, f32
}

// Parts are computed where they are inserted.
// CHECK-LABEL: @halves
// CHECK:       [[R:%.*]] = memref.alloc() : memref<8xf32>
// CHECK-NEXT:  [[LOW:%.*]] = memref.subview [[R]][0] [4] [1]
// CHECK-NEXT:  linalg.fill ins(%v : f32) outs([[LOW]] :
// CHECK-NEXT:  [[HIGH:%.*]] = memref.subview [[R]][4] [4] [1]
// CHECK-NEXT:  linalg.fill ins(%w : f32) outs([[HIGH]] :
// CHECK-NEXT:  return [[R]]
func.func @halves(%v: f32, %w: f32) -> !t {
  %low = tensor.splat %v : tensor<4xf32>
  %high = tensor.splat %w : tensor<4xf32>
  %e = tensor.empty() : !t
  %x = tensor.insert_slice %low into %e[0] [4] [1] : tensor<4xf32> into !t
  %y = tensor.insert_slice %high into %x[4] [4] [1] : tensor<4xf32> into !t
  return %y : !t
}

// A slice that is in the way of a write is copied, and not the whole tensor.
// CHECK-LABEL: @slice_in_the_way
// CHECK-SAME:  (%a: memref<8xf32>, %v: f32, %i: index)
// CHECK:       [[S:%.*]] = memref.alloc() : memref<2xf32>
// CHECK-NEXT:  memref.copy
// CHECK-NEXT:  memref.store %v, %a[%i]
// CHECK-NEXT:  memref.load %a
// CHECK-NEXT:  memref.load [[S]]
// CHECK-NEXT:  memref.dealloc [[S]]
func.func @slice_in_the_way(%a: !t {bufferization.writable = true}, %v: f32, %i: index) -> (f32, f32) {
  %s = tensor.extract_slice %a[%i] [2] [1] : !t to tensor<2xf32>
  %b = tensor.insert %v into %a[%i] : !t
  %new = tensor.extract %b[%i] : !t
  %old = tensor.extract %s[%i] : tensor<2xf32>
  return %new, %old : f32, f32
}

// A splat that is updated is filled in, and any other constant is a global.
// CHECK:       "memref.global"() {{.*}}dense<[1, 2]> : tensor<2xi32>
// CHECK-NEXT:  @constants
// CHECK:       memref.alloc()
// CHECK-NEXT:  arith.constant 0 : i32
// CHECK-NEXT:  linalg.fill
// CHECK-NEXT:  linalg.map
func.func @constants() -> tensor<2xi32> {
  %a = arith.constant dense<[1, 2]> : tensor<2xi32>
  %b = arith.constant dense<[1, 2]> : tensor<2xi32>
  %zeros = arith.constant dense<0> : tensor<2xi32>
  %r = linalg.map ins(%a, %b : tensor<2xi32>, tensor<2xi32>) outs(%zeros : tensor<2xi32>) (%x: i32, %y: i32, %z: i32) {
    %s = arith.addi %x, %z : i32
    %p = arith.muli %s, %y : i32
    linalg.yield %p : i32
  }
  return %r : tensor<2xi32>
}

// Two resources without data may differ.
// CHECK-COUNT-2: "memref.global"() {{.*}}dense_resource<__elided__>
// CHECK-NEXT:  @elided
func.func @elided(%i: index) -> (f32, f32) {
  %a = arith.constant dense_resource<__elided__> : !t
  %b = arith.constant dense_resource<__elided__> : !t
  %x = tensor.extract %a[%i] : !t
  %y = tensor.extract %b[%i] : !t
  return %x, %y : f32, f32
}

// A loop that swaps its tensors swaps their buffers.
// CHECK-LABEL: @swap
// CHECK:       memref.alloc()
// CHECK-NEXT:  memref.copy
// CHECK-NEXT:  memref.alloc()
// CHECK-NEXT:  [[R:%.*]], [[DEAD:%.*]] = scf.for
// CHECK-NEXT:  linalg.exp ins(%old : memref<8xf32>) outs(%spare :
// CHECK-NEXT:  scf.yield %spare, %old
// CHECK:       memref.dealloc [[DEAD]]
// CHECK-NEXT:  return [[R]]
func.func @swap(%a: !t, %n: index, %one: index) -> !t {
  %e = tensor.empty() : !t
  %r:2 = scf.for %i = %one to %n step %one iter_args(%old = %a, %spare = %e) -> (!t, !t) {
    %new = linalg.exp ins(%old : !t) outs(%spare : !t) -> !t
    scf.yield %new, %old : !t, !t
  }
  return %r#0 : !t
}

// A conditional that only reads picks a buffer, and one that updates needs no result.
// CHECK-LABEL: @choices
// CHECK:       [[PICKED:%.*]] = scf.if %c -> (memref<8xf32>)
// CHECK:       [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  linalg.exp ins([[PICKED]] :
// CHECK-NEXT:  scf.if %c {
// CHECK-NEXT:  memref.store %v, [[R]]
func.func @choices(%a: !t, %b: !t, %c: i1, %v: f32, %i: index) -> !t {
  %picked = scf.if %c -> !t { scf.yield %a : !t } else { scf.yield %b : !t }
  %x = linalg.exp ins(%picked : !t) outs(%a : !t) -> !t
  %r = scf.if %c -> !t {
    %y = tensor.insert %v into %x[%i] : !t
    scf.yield %y : !t
  } else {
    scf.yield %x : !t
  }
  return %r : !t
}

// A private function works in the buffer of its caller.
// CHECK-LABEL: @set
// CHECK-NEXT:  memref.store %v, %a
// CHECK-NEXT:  return %a
// CHECK-LABEL: @caller
// CHECK:       [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  linalg.fill
// CHECK-NEXT:  func.call @set([[R]],
// CHECK-NEXT:  return [[R]]
func.func private @set(%a: !t, %v: f32, %i: index) -> !t {
  %r = tensor.insert %v into %a[%i] : !t
  return %r : !t
}
func.func @caller(%v: f32, %i: index) -> !t {
  %a = tensor.splat %v : !t
  %r = func.call @set(%a, %v, %i) : (!t, f32, index) -> !t
  return %r : !t
}

// An iteration that reads the slice of another reads the init, and not the output.
// CHECK-LABEL: @reverse
// CHECK:       [[INIT:%.*]] = memref.alloc()
// CHECK-NEXT:  linalg.exp
// CHECK-NEXT:  [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  scf.forall (%i) in (8) {
// CHECK:       memref.subview [[INIT]][%j]
// CHECK-NEXT:  memref.subview [[R]][%i]
// CHECK-NEXT:  memref.copy
// CHECK:       memref.dealloc [[INIT]]
func.func @reverse(%a: !t) -> !t {
  %init = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %r = scf.forall (%i) in (8) shared_outs(%o = %init) -> !t {
    %j = affine.apply affine_map<(i) -> (7 - i)>(%i)
    %s = tensor.extract_slice %o[%j] [1] [1] : !t to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %s into %o[%i] [1] [1] : tensor<1xf32> into !t
    }
  }
  return %r : !t
}

// CHECK-LABEL: @masked
// CHECK:       [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  memref.copy
// CHECK-NEXT:  vector.mask %m {
// CHECK-NEXT:  vector.transfer_write %v, [[R]]
// CHECK:       vector.mask %m {
// CHECK-NEXT:  vector.transfer_read [[R]]
func.func @masked(%a: !t, %v: vector<8xf32>, %m: vector<8xi1>, %pad: f32) -> (!t, vector<8xf32>) {
  %c0 = arith.constant 0 : index
  %r = vector.mask %m { vector.transfer_write %v, %a[%c0] : vector<8xf32>, !t } : vector<8xi1> -> !t
  %w = vector.mask %m { vector.transfer_read %r[%c0], %pad : !t, vector<8xf32> } : vector<8xi1> -> vector<8xf32>
  return %r, %w : !t, vector<8xf32>
}
