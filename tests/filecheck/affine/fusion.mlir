// RUN: xdsl-ext opt %s -p affine-loop-fusion | filecheck %s

!row = memref<8xi32>
!square = memref<8x8xi32>

// CHECK-LABEL: func.func @chain
// CHECK-NEXT:    %T = memref.alloc() : memref<1xi32>
// CHECK-NEXT:    affine.for %j = 0 to 8 {
// CHECK-NEXT:      %x = affine.load %A[%j]
// CHECK-NEXT:      affine.store %x, %T[0]
// CHECK-NEXT:      %y = affine.load %T[0]
// CHECK-NEXT:      affine.store %y, %B[%j]
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.dealloc %T : memref<1xi32>
func.func @chain(%A: !row, %B: !row) {
  %T = memref.alloc() : !row
  affine.for %i = 0 to 8 {
    %x = affine.load %A[%i] : !row
    affine.store %x, %T[%i] : !row
  }
  affine.for %j = 0 to 8 {
    %y = affine.load %T[%j] : !row
    affine.store %y, %B[%j] : !row
  }
  memref.dealloc %T : !row
  return
}

// The producer runs one iteration ahead. Its counter is shifted in subscripts, and applied elsewhere.
// CHECK-LABEL: func.func @shifted
// CHECK-NEXT:    affine.for %j = 0 to 7 {
// CHECK-NEXT:      affine.if affine_set<(d0) : (((d0 * -1) + 5) >= 0)>(%j) {
// CHECK-NEXT:        %i = affine.apply affine_map<(d0) -> ((d0 + 1))> (%j)
// CHECK-NEXT:        %x = affine.load %A[%j]
// CHECK:             affine.store %sum, %B[%j + 1]
// CHECK-NEXT:      }
// CHECK-NEXT:      affine.if affine_set<(d0) : ((d0 + -1) >= 0)>(%j) {
// CHECK-NEXT:        %y = affine.load %B[%j + 1]
// CHECK-NOT:     affine.for
func.func @shifted(%A: !row, %B: !row) {
  affine.for %i = 1 to 7 {
    %x = affine.load %A[%i - 1] : !row
    %k = arith.index_cast %i : index to i32
    %sum = arith.addi %x, %k : i32
    affine.store %sum, %B[%i] : !row
  }
  affine.for %j = 1 to 7 {
    %y = affine.load %B[%j + 1] : !row
    affine.store %y, %A[%j] : !row
  }
  return
}

// Columns 0 and 7 are dead, and three rows are live at a time.
// CHECK-LABEL: func.func @rolling
// CHECK-NEXT:    memref.alloc() : memref<3x8xi32>
// CHECK-NEXT:    affine.for %k = -1 to 7 {
// CHECK-NEXT:      affine.for %l = 1 to 7 {
// CHECK-NEXT:        %x = affine.load %A[%k + 1, %l]
// CHECK-NEXT:        affine.store %x, %T[(%k + 1) mod 3, %l]
// CHECK-NEXT:        affine.if
// CHECK-NOT:     affine.for
func.func @rolling(%A: !square, %B: !square) {
  %T = memref.alloc() : !square
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %A[%i, %j] : !square
      affine.store %x, %T[%i, %j] : !square
    }
  }
  affine.for %k = 1 to 7 {
    affine.for %l = 1 to 7 {
      %up = affine.load %T[%k - 1, %l] : !square
      %down = affine.load %T[%k + 1, %l] : !square
      %y = arith.subi %up, %down : i32
      affine.store %y, %B[%k, %l] : !square
    }
  }
  return
}

// CHECK-LABEL: func.func @permuted_triangle
// CHECK-NEXT:    affine.for %l = 0 to %n {
// CHECK-NEXT:      affine.for %k = 0 to affine_map<(d0) -> ((d0 + 1))>(%l) {
// CHECK-NEXT:        %x = affine.load %A[%l, %k]
// CHECK-NEXT:        affine.store %x, %B[%l, %k]
// CHECK-NEXT:        %y = affine.load %B[%l, %k]
func.func @permuted_triangle(%A: memref<?x?xi32>, %B: memref<?x?xi32>, %C: memref<?x?xi32>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) {
      %x = affine.load %A[%i, %j] : memref<?x?xi32>
      affine.store %x, %B[%i, %j] : memref<?x?xi32>
    }
  }
  affine.for %k = 0 to %n {
    affine.for %l = affine_map<(k) -> (k)>(%k) to %n {
      %y = affine.load %B[%l, %k] : memref<?x?xi32>
      affine.store %y, %C[%k, %l] : memref<?x?xi32>
    }
  }
  return
}

// CHECK-LABEL: func.func @reshaped
// CHECK:         affine.for %k = 0 to 64 {
// CHECK-NEXT:      %x = affine.load %A[%k floordiv 8, %k mod 8]
// CHECK-NOT:     affine.for
func.func @reshaped(%A: !square, %B: !square, %C: memref<64xi32>) {
  %flat = memref.collapse_shape %B [[0, 1]] : !square into memref<64xi32>
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %x = affine.load %A[%i, %j] : !square
      affine.store %x, %B[%i, %j] : !square
    }
  }
  affine.for %k = 0 to 64 {
    %y = affine.load %flat[%k] : memref<64xi32>
    affine.store %y, %C[%k] : memref<64xi32>
  }
  return
}

// CHECK-LABEL: func.func @vectors
// CHECK-NEXT:    affine.for %j = 0 to 8 step 4 {
// CHECK-NEXT:      affine.for %i = affine_map<(d0) -> (d0)>(%j) to affine_map<(d0) -> ((d0 + 4))>(%j) {
// CHECK-NEXT:        affine.store
// CHECK-NEXT:      }
// CHECK-NEXT:      affine.vector_load
func.func @vectors(%A: !row, %B: !row, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : !row
  }
  affine.for %j = 0 to 8 step 4 {
    %v = affine.vector_load %A[%j] : !row, vector<4xi32>
    affine.vector_store %v, %B[%j] : !row, vector<4xi32>
  }
  return
}

// CHECK-LABEL: func.func @recomputed
// CHECK-NEXT:    memref.alloc() : memref<1xi32>
// CHECK-NEXT:    affine.for %j = 0 to 8 {
// CHECK-NEXT:      affine.for %k = 0 to 8 {
// CHECK-NEXT:        %x = affine.load %A[%k]
// CHECK-NEXT:        affine.store %x, %T[0]
func.func @recomputed(%A: !row, %B: !square) {
  %T = memref.alloc() : !row
  affine.for %i = 0 to 8 {
    %x = affine.load %A[%i] : !row
    affine.store %x, %T[%i] : !row
  }
  affine.for %j = 0 to 8 {
    affine.for %k = 0 to 8 {
      %y = affine.load %T[%k] : !row
      affine.store %y, %B[%j, %k] : !square
    }
  }
  return
}

// The user of the first result moves behind the fused loop.
// CHECK-LABEL: func.func @reductions
// CHECK-NEXT:    %sum, %product = affine.for %j = 0 to 8 iter_args(%s = %init, %p = %init) -> (f32, f32) {
// CHECK-NEXT:      %{{.*}} = affine.if affine_set<(d0) : (((d0 * -1) + 5) >= 0)>(%j) -> (f32) {
// CHECK:           } else {
// CHECK-NEXT:        affine.yield %s : f32
// CHECK:           arith.mulf
// CHECK:         arith.negf %sum
func.func @reductions(%A: memref<8xf32>, %init: f32) -> (f32, f32) {
  %sum = affine.for %i = 0 to 6 iter_args(%s = %init) -> (f32) {
    %x = affine.load %A[%i] : memref<8xf32>
    %next = arith.addf %s, %x : f32
    affine.yield %next : f32
  }
  %negated = arith.negf %sum : f32
  %product = affine.for %j = 0 to 8 iter_args(%p = %init) -> (f32) {
    %y = affine.load %A[%j] : memref<8xf32>
    %next = arith.mulf %p, %y : f32
    affine.yield %next : f32
  }
  return %negated, %product : f32, f32
}

// CHECK-LABEL: func.func @two_symbols
// CHECK:         %[[END:.*]] = affine.max
// CHECK-NEXT:    affine.for %j = 0 to %[[END]] {
// CHECK-NEXT:    affine.for %k = 0 to 8 {
// CHECK-NEXT:      affine.if
// CHECK:           affine.if
// CHECK-NOT:     affine.for
func.func @two_symbols(%A: memref<?x8xi32>, %B: memref<?x8xi32>, %x: i32, %n: index) {
  %m = arith.subi %n, %n : index
  affine.for %i = 0 to %n {
    affine.for %k = 0 to 8 {
      affine.store %x, %A[%i, %k] : memref<?x8xi32>
    }
  }
  affine.for %j = 0 to %m {
    affine.for %k = 0 to 8 {
      %y = affine.load %A[%j, %k] : memref<?x8xi32>
      affine.store %y, %B[%j, %k] : memref<?x8xi32>
    }
  }
  return
}

func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func private @clear(%C: !row) {
  %zero = arith.constant 0 : i32
  affine.store %zero, %C[0] : !row
  return
}

// Two `memref.dim` are one bound. No call here can reach %A or %B.
// CHECK-LABEL: func.func @harmless_neighbours
// CHECK:         func.call @clear
// CHECK:         affine.for
// CHECK-NOT:     affine.{{for|if}}
func.func @harmless_neighbours(%A: memref<?xi32>, %B: memref<?xi32>, %C: !row, %x: i32) {
  %zero = arith.constant 0 : index
  %n = memref.dim %A, %zero : memref<?xi32>
  affine.for %i = 0 to %n {
    %y = func.call @twice(%x) : (i32) -> i32
    affine.store %y, %A[%i] : memref<?xi32>
  }
  func.call @clear(%C) : (!row) -> ()
  %m = memref.dim %A, %zero : memref<?xi32>
  affine.for %j = 0 to %m {
    %y = affine.load %A[%j] : memref<?xi32>
    %z = func.call @twice(%y) : (i32) -> i32
    affine.store %z, %B[%j] : memref<?xi32>
  }
  return
}

// The outer loops fuse. Then so do the inner ones, although a store stands between them.
// CHECK-LABEL: func.func @inner_nests
// CHECK-NEXT:    affine.for %k = 0 to 8 {
// CHECK-NEXT:      affine.store %x, %C[%k]
// CHECK-NEXT:      affine.for %l = 0 to 8 {
// CHECK-NEXT:        affine.store %x, %A[%k, %l]
// CHECK-NEXT:        affine.load %A[%k, %l]
func.func @inner_nests(%A: !square, %B: !square, %C: !row, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      affine.store %x, %A[%i, %j] : !square
    }
    affine.store %x, %C[%i] : !row
  }
  affine.for %k = 0 to 8 {
    affine.for %l = 0 to 8 {
      %y = affine.load %A[%k, %l] : !square
      affine.store %y, %B[%k, %l] : !square
    }
  }
  return
}

// A later reader keeps the whole temporary, and every iteration of its producer.
// CHECK-LABEL: func.func @read_later
// CHECK-NEXT:    memref.alloc() : memref<8xi32>
// CHECK-NEXT:    affine.for %j = 0 to 8 {
// CHECK-NOT:     affine.for
func.func @read_later(%A: !row, %B: !row, %C: !row) {
  %T = memref.alloc() : !row
  affine.for %i = 0 to 8 {
    %x = affine.load %A[%i] : !row
    affine.store %x, %T[%i] : !row
  }
  affine.for %j = 0 to 5 {
    %y = affine.load %T[%j] : !row
    affine.store %y, %B[%j] : !row
  }
  memref.copy %T, %C : !row to !row
  return
}
