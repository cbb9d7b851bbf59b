// RUN: xdsl-ext opt %s -p canonicalize | filecheck %s

// CHECK-LABEL: func.func @iter_args
// CHECK:         %[[R:.*]] = scf.for %i = {{.*}} iter_args(%sum = %x) -> (index)
// CHECK-NEXT:      %next = arith.addi %sum, %x
// CHECK-NEXT:      scf.yield %next
// CHECK:         func.return %x, %[[R]], %[[R]]
func.func @iter_args(%x: index, %n: index) -> (index, index, index) {
  %c1 = arith.constant 1 : index
  %r:4 = scf.for %i = %c1 to %n step %c1 iter_args(%same = %x, %unseen = %x, %sum = %x, %twin = %x) -> (index, index, index, index) {
    %next = arith.addi %twin, %same : index
    %square = arith.muli %unseen, %sum : index
    scf.yield %same, %square, %next, %next : index, index, index, index
  }
  return %r#0, %r#2, %r#3 : index, index, index
}

// CHECK-LABEL: func.func @ranges
// CHECK:         scf.for %i
// CHECK-NEXT:      %ragged = affine.min
// CHECK-NEXT:      func.call @use(%[[FOUR:[a-z0-9_]*]], %ragged, %[[ZERO:[a-z0-9_]*]])
// CHECK-NOT:     affine.
func.func @ranges() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c4 {
    %left = affine.apply affine_map<(i) -> (16 - i)>(%i)
    %full = affine.min affine_map<(n) -> (4, n)>(%left)
    %ragged = affine.min affine_map<(n) -> (4, n - 1)>(%left)
    %rest = affine.apply affine_map<(i) -> (i mod 4 + i floordiv 16)>(%i)
    func.call @use(%full, %ragged, %rest) : (index, index, index) -> ()
  }
  return
}
func.func private @use(index, index, index)

// CHECK-LABEL: func.func @forall
// CHECK-NEXT:    scf.forall (%j) in (4) shared_outs(%o = %a) -> (tensor<4xf32>)
// CHECK-NEXT:      scf.forall.in_parallel
// CHECK-NEXT:        tensor.parallel_insert_slice %x into %o[%j] [1] [1] : tensor<1xf32> into tensor<4xf32>
// CHECK:         func.return %{{.*}}, %b
func.func @forall(%a: tensor<4xf32>, %b: tensor<4xf32>, %x: tensor<1xf32>) -> (tensor<?xf32>, tensor<4xf32>) {
  %c4 = arith.constant 4 : index
  %vague = tensor.cast %a : tensor<4xf32> to tensor<?xf32>
  %r:2 = scf.forall (%i, %j) in (1, %c4) shared_outs(%o = %vague, %idle = %b) -> (tensor<?xf32>, tensor<4xf32>) {
    %k = affine.apply affine_map<(i, j) -> (i + j)>(%i, %j)
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x into %o[%k] [1] [1] : tensor<1xf32> into tensor<?xf32>
    }
  }
  return %r#0, %r#1 : tensor<?xf32>, tensor<4xf32>
}

// The size of the init says nothing of a tensor that shrinks.
// CHECK-LABEL: func.func @changing_shape
// CHECK:         iter_args(%t = %vague) -> (tensor<?xf32>)
// CHECK:         tensor.dim %t
func.func @changing_shape(%a: tensor<4xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %vague = tensor.cast %a : tensor<4xf32> to tensor<?xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %vague) -> tensor<?xf32> {
    %size = tensor.dim %t, %c0 : tensor<?xf32>
    %less = arith.subi %size, %c1 : index
    %tail = tensor.extract_slice %t[1] [%less] [1] : tensor<?xf32> to tensor<?xf32>
    scf.yield %tail : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func.func @branches
// CHECK-NEXT:    %[[S:.*]] = arith.select %if, %x, %y
// CHECK-NEXT:    %kept = scf.execute_region -> {{.*}} no_inline
// CHECK:         func.return %x, %[[S]], %y, %kept
func.func @branches(%if: i1, %x: f32, %y: f32) -> (f32, f32, f32, f32) {
  %r:2 = scf.if %if -> (f32, f32) {
    scf.yield %x, %x : f32, f32
  } else {
    scf.yield %x, %y : f32, f32
  }
  %inlined = scf.execute_region -> f32 {
    scf.yield %y : f32
  }
  %kept = scf.execute_region -> f32 no_inline {
    scf.yield %y : f32
  }
  return %r#0, %r#1, %inlined, %kept : f32, f32, f32, f32
}

// CHECK-LABEL: func.func @affine
// CHECK-NEXT:    affine.for %i = 0 to 8
// CHECK-NEXT:      affine.store %x, %m[%i + 8]
// CHECK-NEXT:    }
func.func @affine(%m: memref<16xf32>, %x: f32) {
  %c8 = arith.constant 8 : index
  affine.for %i = 0 to %c8 {
    %j = affine.apply affine_map<(i)[n] -> (i + n)>(%i)[%c8]
    affine.if affine_set<(j) : (15 - j >= 0)>(%j) {
      affine.store %x, %m[%j] : memref<16xf32>
    }
  }
  return
}
