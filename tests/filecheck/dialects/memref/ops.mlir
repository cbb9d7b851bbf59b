// RUN: ROUNDTRIP

// CHECK: "memref.global"() <{sym_visibility = "private", constant, sym_name = "table", type = memref<2xf32>, initial_value = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>, alignment = 64 : i64}>
// CHECK: "memref.global"() <{sym_name = "scratch", type = memref<i32>, initial_value}> {tag}
// CHECK: "memref.global"() <{sym_name = "external", type = memref<3xi8>}>
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 64 : i64}
memref.global @scratch : memref<i32> = uninitialized {tag}
memref.global @external : memref<3xi8>
memref.global "public" @lowest : memref<2x2xf32> = dense<0xFF800000>
memref.global "private" constant @weights : memref<8xf32> = dense_resource<__elided__>
func.func @globals() {
  %0 = memref.get_global @table : memref<2xf32> {tag}
  return
}

// -----

// CHECK-LABEL: @whole
// CHECK: "memref.cast"(%m) {tag} : (memref<4xf32>) -> memref<*xf32>
// CHECK: "memref.copy"(%m, %d) : (memref<4xf32>, memref<?xf32>) -> ()
// CHECK: "memref.rank"(%u)
// CHECK: memref.dim {tag} %u, %n : memref<*xf32>
func.func @whole(%m: memref<4xf32>, %d: memref<?xf32>, %n: index) {
  %u = memref.cast %m {tag} : memref<4xf32> to memref<*xf32>
  memref.copy %m, %d : memref<4xf32> to memref<?xf32>
  memref.copy %u, %u {tag} : memref<*xf32> to memref<*xf32>
  %0 = memref.rank %u : memref<*xf32>
  %1 = memref.dim {tag} %u, %n : memref<*xf32>
  %2 = memref.memory_space_cast %u : memref<*xf32> to memref<*xf32, 1>
  %3 = memref.extract_aligned_pointer_as_index %u : memref<*xf32> -> index
  %4 = memref.assume_alignment %m, 16 : memref<4xf32>
  %5:2 = memref.distinct_objects %m, %d : memref<4xf32>, memref<?xf32>
  return
}

// -----

// CHECK-LABEL: @allocation
// CHECK: memref.realloc %a(%n) {alignment = 8 : i64} : memref<4xf32> to memref<?xf32>
func.func @allocation(%n: index) {
  %a = memref.alloc() {alignment = 64 : i64, tag} : memref<4xf32>
  %b = memref.realloc %a(%n) {alignment = 8 : i64} : memref<4xf32> to memref<?xf32>
  %c = memref.realloc %b : memref<?xf32> to memref<2xf32>
  %d = memref.alloc(%n)[%n] {a, size} : memref<?xf32, affine_map<(d0)[s0] -> (d0 + s0)>>
  memref.alloca_scope {
    %e = memref.alloca(%n) {alignment = 4 : i64} : memref<?xvector<2xf32>, 3>
  }
  memref.dealloc %c : memref<2xf32>
  return
}

// -----

// CHECK-LABEL: @views
// CHECK: memref.transpose %m (d0, d1) -> (d1, d0) {tag} : memref<2x3xf32> to memref<3x2xf32, strided<[1, 3]>>
// CHECK: memref.reshape %m(%s) : (memref<2x3xf32>, memref<1xindex>) -> memref<6xf32>
func.func @views(%m: memref<2x3xf32>, %s: memref<1xindex>, %u: memref<*xf32>, %n: index) {
  %0 = memref.transpose %m (i, j) -> (j, i) {tag} : memref<2x3xf32> to memref<3x2xf32, strided<[1, 3]>>
  %1 = memref.reshape %m(%s) : (memref<2x3xf32>, memref<1xindex>) -> memref<6xf32>
  %2 = memref.reinterpret_cast %u to offset: [%n], sizes: [4, %n], strides: [%n, 1] : memref<*xf32> to memref<4x?xf32, strided<[?, 1], offset: ?>>
  %3 = memref.reinterpret_cast %m to offset: [0], sizes: [6], strides: [1] : memref<2x3xf32> to memref<?xf32>
  %4 = memref.subview %m[1, %n] [1, 2] [1, 1] {tag} : memref<2x3xf32> to memref<2xf32, strided<[1], offset: ?>>
  %5 = memref.collapse_shape %m [[0, 1]] : memref<2x3xf32> into memref<6xf32>
  %6 = memref.expand_shape %5 [[0, 1]] output_shape [3, 2] : memref<6xf32> into memref<3x2xf32>
  %7:6 = memref.extract_strided_metadata %m : memref<2x3xf32> -> memref<f32>, index, index, index, index, index
  return
}

// -----

// CHECK-LABEL: @elements
// CHECK: memref.load %m[%n] {{.*}}alignment = 4 : i64{{.*}} : memref<4xf32>
// CHECK: "memref.atomic_rmw"(%x, %m, %n) <{kind = 4 : i64}>
// CHECK: memref.generic_atomic_rmw %m[%n] : memref<4xf32> {
// CHECK: memref.prefetch %m[%n], read, locality<3>, data : memref<4xf32>
func.func @elements(%m: memref<4xf32>, %t: memref<1xi32>, %n: index) {
  %x = memref.load %m[%n] {alignment = 4 : i64, nontemporal = true} : memref<4xf32>
  memref.store %x, %m[%n] {alignment = 4 : i64, tag} : memref<4xf32>
  %0 = memref.atomic_rmw maximumf %x, %m[%n] : (f32, memref<4xf32>) -> f32
  %1 = memref.atomic_rmw "addf" %x, %m[%n] {tag} : (f32, memref<4xf32>) -> f32
  %2 = memref.generic_atomic_rmw %m[%n] : memref<4xf32> {
  ^bb0(%old: f32):
    memref.atomic_yield %old : f32
  } {tag}
  memref.prefetch %m[%n], read, locality<3>, data : memref<4xf32>
  memref.dma_wait %t[%n], %n : memref<1xi32>
  return
}

// -----

// CHECK: memref.alloc() : memref<4xf32>
%0 = "memref.alloc"() : () -> memref<4xf32>
