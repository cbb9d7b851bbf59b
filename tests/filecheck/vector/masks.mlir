// RUN: xdsl-ext opt %s -p transform-interpreter,canonicalize | filecheck %s

// Lanes that are off hold the identity of the minimum.
// CHECK-LABEL: @ragged
// CHECK-DAG:     [[GREATEST:%\w+]] = arith.constant dense<2147483647> : vector<8xi32>
// CHECK-DAG:     [[MASK:%\w+]] = vector.constant_mask [7] : vector<8xi1>
// CHECK:         [[X:%\w+]] = vector.transfer_read %x[%c0], %{{\w+}}, [[MASK]]
// CHECK:         [[TERMS:%\w+]] = arith.select [[MASK]], [[X]], [[GREATEST]]
// CHECK:         vector.multi_reduction <minsi>, [[TERMS]]
func.func @ragged(%x: tensor<7xi32>, %y: tensor<i32>) -> tensor<i32> {
  %r = linalg.reduce { arith.minsi } ins(%x : tensor<7xi32>) outs(%y : tensor<i32>) dimensions = [0]
  return %r : tensor<i32>
}

// CHECK-LABEL: @bounded
// CHECK-NOT:     scf.while
// CHECK:         [[MASK:%\w+]] = vector.create_mask %size : vector<8xi1>
// CHECK:         vector.transfer_write %{{\w+}}, %part[%c0], [[MASK]]
func.func @bounded(%m: memref<64xf32>, %n: index, %v: f32) {
  %size = affine.min affine_map<(n) -> (n, 8)>(%n)
  %part = memref.subview %m[0] [%size] [1] : memref<64xf32> to memref<?xf32, strided<[1]>>
  linalg.fill ins(%v : f32) outs(%part : memref<?xf32, strided<[1]>>)
  return
}

// CHECK-LABEL: @unbounded
// CHECK:         scf.while
// CHECK:           vector.create_mask
// CHECK:           vector.transfer_write
func.func @unbounded(%m: memref<?xf32>, %v: f32) {
  linalg.fill ins(%v : f32) outs(%m : memref<?xf32>)
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %ops = transform.structured.match interface{LinalgOp} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %ops vector_sizes [8] : !transform.any_op
    transform.yield
  }
}
