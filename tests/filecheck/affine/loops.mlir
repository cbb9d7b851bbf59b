// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file | filecheck %s

// An imperfect, triangular nest keeps its shape in the loops over tiles.
// CHECK-LABEL: func.func @tile(%A: memref<8x8xf32>, %y: memref<8xf32> {llvm.noalias}
// CHECK:      affine.parallel (%ii) = (0) to (8) step (4) {
// CHECK-NEXT:   affine.for %i = {{.*}}(%ii) to
// CHECK-NEXT:     affine.store %x, %y[%i]
// CHECK:        affine.for %jj = 0 to {{.*}}(%ii) step 2 {
// CHECK-NEXT:     affine.for %[[I:.*]] = max
// CHECK-NEXT:       affine.for %j = {{.*}}(%jj) to min
// CHECK-NEXT:         affine.load %A[%[[I]], %j]
func.func @tile(%A: memref<8x8xf32>, %y: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %y[%i] : memref<8xf32>
    affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
      %a = affine.load %A[%i, %j] : memref<8x8xf32>
      affine.store %a, %y[%i] : memref<8xf32>
    }
  } {outer}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loop = transform.structured.match attributes {outer} in %root : (!transform.any_op) -> !transform.any_op
    %points, %rows, %columns = transform.affine.tile %loop [4, 2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %parallel = transform.affine.parallelize %rows : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// Skewing makes the interchange legal.
// CHECK-LABEL: func.func @wavefront
// CHECK-NEXT:   affine.for %[[WAVE:.*]] = 1 to 14 {
// CHECK-NEXT:     affine.for %i = max
// CHECK-NEXT:       affine.load %A[%i - 1, %[[WAVE]] - %i + 1]
func.func @wavefront(%A: memref<8x8xf32>) {
  affine.for %i = 1 to 8 {
    affine.for %j = 0 to 7 {
      %a = affine.load %A[%i - 1, %j + 1] : memref<8x8xf32>
      affine.store %a, %A[%i, %j] : memref<8x8xf32>
    }
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loops = transform.structured.match ops{["affine.for"]} in %root : (!transform.any_op) -> !transform.any_op
    %j, %i = transform.split_handle %loops : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %skewed = transform.affine.skew %j [1] : (!transform.any_op) -> !transform.any_op
    %new = transform.affine.interchange %i [1, 0] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// The second statement feeds the first, so its loop comes first.
// CHECK-LABEL: func.func @distribute
// CHECK-NEXT:   affine.for %i = 1 to 8 {
// CHECK-NEXT:     affine.store %x, %A[%i]
// CHECK-NEXT:   }
// CHECK-NEXT:   affine.for
// CHECK-NEXT:     affine.load %A
func.func @distribute(%A: memref<8xf32>, %B: memref<8xf32>, %x: f32) {
  affine.for %i = 1 to 8 {
    %a = affine.load %A[%i - 1] : memref<8xf32>
    affine.store %a, %B[%i] : memref<8xf32>
    affine.store %x, %A[%i] : memref<8xf32>
  }
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loop = transform.structured.match ops{["affine.for"]} in %root : (!transform.any_op) -> !transform.any_op
    %loops = transform.affine.distribute %loop : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @kernel
// CHECK:      affine.for %jj = 0 to 3 {
// CHECK-NEXT:   %packed = memref.alloc() {alignment = 64 : i64} : memref<5x4xf32>
// CHECK:          vector.from_elements
// CHECK-NEXT:     affine.vector_store %{{.*}}, %packed[%k, 0]
// CHECK:        affine.for %ii = 0 to 3 {
// CHECK:          affine.for {{.*}} iter_args({{.*}}) -> (vector<4xf32>, vector<4xf32>) {
// CHECK-NEXT:       affine.vector_load %packed
// CHECK-NOT:        store
// CHECK:            affine.yield
// CHECK-COUNT-2:  affine.vector_store
// The last column is no full tile.
// CHECK:          affine.store %{{.*}}, %C[{{.*}}, {{.*}}]
// CHECK:        memref.dealloc %packed
func.func @kernel(%B: memref<9x5xf32>, %C: memref<6x9xf32>) {
  affine.for %i = 0 to 6 {
    affine.for %j = 0 to 9 {
      affine.for %k = 0 to 5 {
        %b = affine.load %B[%j, %k] : memref<9x5xf32>
        %c = affine.load %C[%i, %j] : memref<6x9xf32>
        %sum = arith.addf %c, %b : f32
        affine.store %sum, %C[%i, %j] : memref<6x9xf32>
      }
    }
  } {outer}
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loop = transform.structured.match attributes {outer} in %root : (!transform.any_op) -> !transform.any_op
    %nests, %kernels = transform.affine.reorder %loop [
      "(i, j, k) -> (j floordiv 4, i floordiv 2, k, unroll i mod 2, vector j mod 4)"
    ] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.affine.scalrep %kernels : !transform.any_op
    transform.apply_cse to %kernels : !transform.any_op
    transform.affine.pack %kernels : !transform.any_op
    transform.yield
  }
}

// -----

// CHECK-LABEL: func.func @expand
// CHECK-NEXT:   %sum = memref.alloc() : memref<7xf32>
// CHECK-NEXT:   affine.for %i = 1 to 8 {
// CHECK-NEXT:     affine.store %x, %sum[%i - 1]
// CHECK-NEXT:     affine.for %j = 0 to 8 {
// CHECK-NOT:    call
// CHECK:        memref.dealloc %sum
func.func @expand(%A: memref<8x8xf32>, %x: f32) {
  affine.for %i = 1 to 8 {
    %total = affine.for %j = 0 to 8 iter_args(%sum = %x) -> f32 {
      %a = affine.load %A[%i, %j] : memref<8x8xf32>
      %next = func.call @add(%sum, %a) : (f32, f32) -> f32
      affine.yield %next : f32
    }
    affine.store %total, %A[%i, 0] : memref<8x8xf32>
  } {outer}
  return
}
// CHECK-LABEL: func.func private @add
func.func private @add(%a: f32, %b: f32) -> f32 {
  %sum = arith.addf %a, %b : f32
  return %sum : f32
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loop = transform.structured.match attributes {outer} in %root : (!transform.any_op) -> !transform.any_op
    %call = transform.structured.match ops{["func.call"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.func.inline %call : !transform.any_op
    transform.affine.expand %loop : !transform.any_op
    transform.yield
  }
}
