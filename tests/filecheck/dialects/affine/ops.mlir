// RUN: ROUNDTRIP

// CHECK-LABEL: @subscripts
// CHECK: affine.load %m[%i - %j * 3 - 1, -%j + symbol(%n)] {tag} : memref<?x?xf32>
// CHECK: affine.store %x, %m[(%i + 1) * 2, %i - (%j + symbol(%n))] {tag} : memref<?x?xf32>
// CHECK: affine.load %m[%i floordiv symbol(%n), (%i + %j) mod (symbol(%n) + 1)]
// CHECK: affine.load %m[%i * symbol(%n) + %j ceildiv 4, -(%i floordiv 2)]
// CHECK: affine.vector_load %m[%i, %i] {tag} : memref<?x?xf32>, vector<4xf32>
// CHECK: affine.vector_store %v, %m[0, symbol(%n)] {tag} : memref<?x?xf32>, vector<4xf32>
// CHECK: affine.store %x, %s[] : memref<f32>
func.func @subscripts(%m: memref<?x?xf32>, %s: memref<f32>, %i: index, %j: index, %n: index) {
  %x = affine.load %m[%i - 3 * %j - 1, -%j + symbol(%n)] {tag} : memref<?x?xf32>
  affine.store %x, %m[2 * (%i + 1), %i - (%j + symbol(%n))] {tag} : memref<?x?xf32>
  %y = affine.load %m[%i floordiv symbol(%n), (%i + %j) mod (symbol(%n) + 1)] : memref<?x?xf32>
  %z = affine.load %m[%i * symbol(%n) + %j ceildiv 4, -(%i floordiv 2)] : memref<?x?xf32>
  %v = affine.vector_load %m[%i, %i] {tag} : memref<?x?xf32>, vector<4xf32>
  affine.vector_store %v, %m[0, symbol(%n)] {tag} : memref<?x?xf32>, vector<4xf32>
  affine.store %x, %s[] : memref<f32>
  return
}

// -----

// CHECK-LABEL: @maps
// CHECK: affine.apply affine_map<(d0)[s0] -> ((d0 ceildiv s0))> (%i)[%n] {tag}
// CHECK: affine.apply affine_map<(d0)[s0] -> (((d0 + s0) * 4))> (%i)[%n]
// CHECK: affine.min affine_map<()[s0, s1] -> ((s0 * s1), (s0 mod s1))> ()[%i, %n] {tag}
// CHECK: affine.max affine_map<(d0) -> (0, ((d0 + -3) * -1))> (%i) {tag}
func.func @maps(%i: index, %n: index) {
  %a = affine.apply affine_map<(d0)[s0] -> (d0 ceildiv s0)>(%i)[%n] {tag}
  %b = affine.apply affine_map<(d0)[s0] -> (2 * (d0 + s0) * 2)>(%i)[%n]
  %c = affine.min affine_map<()[s0, s1] -> (s0 * s1, s0 mod s1)>()[%i, %n] {tag}
  %d = affine.max affine_map<(d0) -> (0, -(d0 - 3))>(%i) {tag}
  %e = affine.apply affine_map<() -> (1 floordiv 0)>()
  return
}

// -----

// CHECK-LABEL: @loops
// CHECK: affine.for %i = max affine_map<()[s0] -> (0, s0)>()[%n] to min affine_map<(d0)[s0] -> (d0, (64 floordiv s0))>(%n)[%n] step 2 iter_args(%a = %x) -> (f32) {
func.func @loops(%n: index, %x: f32) {
  %r = affine.for %i = max affine_map<()[s0] -> (0, s0)>()[%n] to min affine_map<(d0)[s0] -> (d0, 64 floordiv s0)>(%n)[%n] step 2 iter_args(%a = %x) -> f32 {
    %symbol = affine.min affine_map<()[s0] -> (s0, 8)>()[%n]
    affine.for %j = 0 to %symbol {
    }
    affine.yield %a : f32
  } {tag}
  return
}

// -----

// CHECK-LABEL: @conditions
// CHECK:      affine.if affine_set<(d0)[s0] : ((s0 + (d0 * -1)) >= 0, (d0 mod 2) == 0)>(%i)[%n] {
// CHECK-NEXT: } {tag}
// CHECK-NEXT: affine.if affine_set<() : ()>() {
// CHECK-NEXT: } else {
// CHECK-NEXT: }
// CHECK-NEXT: %r = affine.if affine_set<(d0)[s0] : ((d0 + ((s0 + 1) * -1)) >= 0)>(%i)[%n] -> (index) {
func.func @conditions(%i: index, %n: index) {
  affine.if affine_set<(i)[n] : (i <= n, i mod 2 == 0)>(%i)[%n] {
  } {tag}
  affine.if affine_set<() : ()>() {
  } else {
  }
  %r = affine.if affine_set<(i)[n] : (i >= n + 1)>(%i)[%n] -> index {
    affine.yield %i : index
  } else {
    affine.yield %n : index
  }
  return
}

// -----

// CHECK-LABEL: @parallel
// CHECK: affine.parallel (%i, %j) = (0, max(%a, symbol(%n) - 4)) to (min(%a + 8, %b), symbol(%n)) step (2, 1) {
// CHECK: } {tag}
// CHECK: affine.parallel (%k) = (%a) to (%a + 1) reduce ("addf", "maxs") -> (f32, si32) {
// CHECK: affine.parallel () = () to () {
func.func @parallel(%a: index, %b: index, %n: index, %x: f32, %y: si32) {
  affine.parallel (%i, %j) = (0, max(%a, symbol(%n) - 4)) to (min(%a + 8, %b), symbol(%n)) step (2, 1) {
  } {tag}
  %r:2 = affine.parallel (%k) = (%a) to (%a + 1) reduce ("addf", "maxs") -> (f32, si32) {
    affine.yield %x, %y : f32, si32
  }
  affine.parallel () = () to () {
  }
  return
}

// -----

// CHECK-LABEL: @digits
// CHECK: affine.delinearize_index %i into (4, %n) {tag} : index, index
// CHECK: affine.delinearize_index %i into (%n) : index, index
// CHECK: affine.linearize_index disjoint [%i, %n] by (4, %n) {tag} : index
// CHECK: affine.linearize_index [%i, %n] by (8) : index
func.func @digits(%i: index, %n: index) {
  %a:2 = affine.delinearize_index %i into (4, %n) {tag} : index, index
  %b:2 = affine.delinearize_index %i into (%n) : index, index
  %c = affine.linearize_index disjoint [%i, %n] by (4, %n) {tag} : index
  %d = affine.linearize_index [%i, %n] by (8) : index
  return
}

// -----

// CHECK-LABEL: @transfers
// CHECK: affine.prefetch %a[%i + 1], write, locality<2>, data {tag} : memref<64xf32>
// CHECK: affine.prefetch %a[0], read, locality<0>, instr : memref<64xf32>
// CHECK: affine.dma_start %a[%i * 2], %b[symbol(%n)], %t[0], %n : memref<64xf32>, memref<64xf32, 1 : i32>, memref<1xi32>
// CHECK: affine.dma_start %a[0], %b[%i], %t[%i], %n, %i, %n :
// CHECK: affine.dma_wait %t[%i], %n : memref<1xi32>
func.func @transfers(%a: memref<64xf32>, %b: memref<64xf32, 1 : i32>, %t: memref<1xi32>, %i: index, %n: index) {
  affine.prefetch %a[%i + 1], write, locality<2>, data {tag} : memref<64xf32>
  affine.prefetch %a[0], read, locality<0>, instr : memref<64xf32>
  affine.dma_start %a[%i * 2], %b[symbol(%n)], %t[0], %n : memref<64xf32>, memref<64xf32, 1 : i32>, memref<1xi32>
  affine.dma_start %a[0], %b[%i], %t[%i], %n, %i, %n : memref<64xf32>, memref<64xf32, 1 : i32>, memref<1xi32>
  affine.dma_wait %t[%i], %n : memref<1xi32>
  return
}
