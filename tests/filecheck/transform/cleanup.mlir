// RUN: xdsl-opt %s -p transform-interpreter | filecheck %s
// RUN: xdsl-opt %s -p transform-interpreter,test-transform-dialect-erase-schedule | filecheck %s --check-prefix=ERASED

// ERASED-NOT: transform.named_sequence

!op = !transform.any_op

// CHECK-LABEL: func.func @cse
// CHECK-NEXT:    %a = arith.addf %x, %y
// CHECK-NEXT:    %first = memref.load
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      memref.store %a
// CHECK-NEXT:    }
// CHECK-NEXT:    %third = memref.load
// CHECK-NEXT:    func.return %a, %first, %first, %third
func.func @cse(%x: f32, %y: f32, %m: memref<f32>, %if: i1) -> (f32, f32, f32, f32) attributes {cse} {
  %a = arith.addf %x, %y : f32
  %first = memref.load %m[] : memref<f32>
  %second = memref.load %m[] : memref<f32>
  scf.if %if {
    %b = arith.addf %x, %y : f32
    memref.store %b, %m[] : memref<f32>
  }
  %third = memref.load %m[] : memref<f32>
  return %a, %first, %second, %third : f32, f32, f32, f32
}

// CHECK-LABEL: func.func @dce
// CHECK-NEXT:    linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
// CHECK-NEXT:    func.return
func.func @dce(%x: f32, %m: memref<4xf32>) attributes {dce} {
  %empty = tensor.empty() : tensor<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  %full = linalg.fill ins(%x : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  affine.for %i = 0 to 4 {
    %v = affine.load %m[%i] : memref<4xf32>
  }
  return
}

// CHECK-LABEL: func.func @licm
// CHECK-NEXT:    %square = arith.muli %n, %n
// CHECK-NEXT:    %cube = arith.muli %square, %n
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      %ratio = arith.divui
// CHECK-NEXT:      %sum = arith.addi
// CHECK:         %always = arith.divui
// CHECK-NEXT:    affine.for
func.func @licm(%n: index, %m: memref<index>) {
  scf.for %i = %n to %n step %n {
    %square = arith.muli %n, %n : index
    %cube = arith.muli %square, %n : index
    %ratio = arith.divui %cube, %n : index
    %sum = arith.addi %ratio, %i : index
    memref.store %sum, %m[] : memref<index>
  } {licm}
  affine.for %i = 0 to 4 {
    %always = arith.divui %n, %n : index
    memref.store %always, %m[] : memref<index>
  } {licm}
  return
}

// CHECK-LABEL: func.func @canonicalize
// CHECK-NEXT:    %[[FOUR:.*]] = arith.constant 4 : index
// CHECK-NEXT:    %negated = arith.negf %t
// CHECK-NEXT:    func.return %negated, %[[FOUR]]
func.func @canonicalize(%t: tensor<4xf32>) -> (tensor<4xf32>, index) attributes {canonicalize} {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %t, %c0 : tensor<4xf32>
  %r = scf.for %i = %c0 to %size step %size iter_args(%acc = %t) -> tensor<4xf32> {
    %part = tensor.extract_slice %acc[%i] [4] [1] : tensor<4xf32> to tensor<4xf32>
    %negated = arith.negf %part : tensor<4xf32>
    %whole = tensor.insert_slice %negated into %acc[%i] [4] [1] : tensor<4xf32> into tensor<4xf32>
    scf.yield %whole : tensor<4xf32>
  }
  %least = affine.min affine_map<(n) -> (n, 8)>(%size)
  return %r, %least : tensor<4xf32>, index
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %0 = transform.structured.match attributes {cse} in %root : (!op) -> !op
    transform.apply_cse to %0 : !op
    %1 = transform.structured.match attributes {dce} in %root : (!op) -> !op
    transform.apply_dce to %1 : !op
    %2 = transform.structured.match attributes {licm} in %root : (!op) -> !op
    transform.apply_licm to %2 : !op
    %3 = transform.structured.match attributes {canonicalize} in %root : (!op) -> !op
    transform.apply_patterns to %3 {
      transform.apply_patterns.canonicalization
    } : !op
    transform.yield
  }
}
