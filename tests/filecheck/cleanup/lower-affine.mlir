// RUN: xdsl-ext opt %s -p lower-affine,canonicalize | filecheck %s

// CHECK-LABEL: func.func @nest
// CHECK:         %[[UPPER:.*]] = arith.minsi %n, %{{.*}}
// CHECK-NEXT:    scf.for %i = %{{.*}} to %[[UPPER]] step
// CHECK-NEXT:      %[[BEFORE:.*]] = arith.addi %i, %{{.*}}
// CHECK-NEXT:      %[[J:.*]] = arith.andi %[[BEFORE]], %{{.*}}
// CHECK-NEXT:      %x = memref.load %m[%[[J]]]
// CHECK-NEXT:      memref.store %x, %m[%i] {tagged}
func.func @nest(%m: memref<8xf32>, %n: index) {
  affine.for %i = 0 to min affine_map<()[n] -> (n, 8)>()[%n] {
    %x = affine.load %m[(%i - 1) mod 8] : memref<8xf32>
    affine.store %x, %m[%i] {tagged} : memref<8xf32>
  }
  return
}

// CHECK-LABEL: func.func @dma
// CHECK:         "memref.dma_start"(%m, %i, %near, %{{.*}}, %i, %tag, %{{.*}})
// CHECK-NEXT:    memref.dma_wait %tag[%{{.*}}], %i :
// CHECK-NEXT:    memref.prefetch %m[%i], write, locality<1>, data
func.func @dma(%m: memref<8xf32>, %near: memref<8xf32, 1>, %tag: memref<1xi32>, %i: index) {
  affine.dma_start %m[%i], %near[4], %tag[0], %i : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  affine.dma_wait %tag[0], %i : memref<1xi32>
  affine.prefetch %m[%i], write, locality<1>, data : memref<8xf32>
  return
}
