// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

// CHECK-LABEL: @normalized
// CHECK:      scf.forall (%i, %j) in (4, %n) shared_outs(%o = %t) -> (tensor<4x?xf32>) {
// CHECK:        scf.forall.in_parallel {
// CHECK-NEXT:     tensor.parallel_insert_slice %x into %o[%i, %j] [1, 1] [1, 1] {tag} : tensor<f32> into tensor<4x?xf32>
// CHECK-NEXT:   }
// CHECK-NEXT: } {mapping = [#gpu.thread<y>, #gpu.thread<x>], tag}
func.func @normalized(%t: tensor<4x?xf32>, %x: tensor<f32>, %n: index) -> tensor<4x?xf32> {
  %r = scf.forall (%i, %j) in (4, %n) shared_outs(%o = %t) -> tensor<4x?xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %o[%i, %j] [1, 1] [1, 1] {tag} : tensor<f32> into tensor<4x?xf32>
    }
  } {mapping = [#gpu.thread<y>, #gpu.thread<x>], tag}
  return %r : tensor<4x?xf32>
}

// -----

// CHECK-LABEL: @bounded
// CHECK:      scf.forall (%i, %j) = (-2, %a) to (%b, 9) step (%a, 3) {
// CHECK-NEXT: }
// CHECK-NEXT: scf.forall (%k) in (8) {
// CHECK-NEXT: }
func.func @bounded(%a: index, %b: index) {
  scf.forall (%i, %j) = (-2, %a) to (%b, 9) step (%a, 3) {
  }
  scf.forall (%k) = (0) to (8) step (1) {
    scf.forall.in_parallel {}
  }
  return
}

// -----

// CHECK-LABEL: @two_outputs
// CHECK: shared_outs(%p = %t, %q = %t) -> (tensor<?xi8>, tensor<?xi8>)
func.func @two_outputs(%t: tensor<?xi8>, %x: tensor<?xi8>, %n: index) {
  %r:2 = scf.forall (%i) in (%n) shared_outs(%p = %t, %q = %t) -> (tensor<?xi8>, tensor<?xi8>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %q[%i] [%n] [%n] : tensor<?xi8> into tensor<?xi8>
    }
  }
  return
}

// -----

// CHECK-LABEL: @mappings
// CHECK: {mapping = [#gpu.block<z>, #gpu.block<x>]}
// CHECK: {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<15>]}
// CHECK: {mapping = [#gpu.warpgroup<x>]}
// CHECK: {mapping = [#gpu.lane<linear_dim_1>]}
// CHECK: {mapping = [#gpu.memory_space<workgroup>]}
func.func @mappings(%m: memref<4xf32, #gpu.address_space<workgroup>>) {
  scf.forall (%i, %j) in (2, 2) {} {mapping = [#gpu.block<z>, #gpu.block<x>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0xF>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.warpgroup<x>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.lane<linear_dim_1>]}
  scf.forall (%i) in (2) {} {mapping = [#gpu.memory_space<workgroup>]}
  return
}
