// RUN: xdsl-ext opt %s -p convert-linalg-to-loops | filecheck %s

// CHECK-LABEL: @window
// CHECK:       cf.assert %{{.*}}, "dimension #0 of operand #2 disagrees with the other operands"
// CHECK:       scf.for %[[I:.*]] = %c0 to %dim
// CHECK:         scf.for %[[K:.*]] = %c0 to %c3
// CHECK-NEXT:      %[[AT:.*]] = affine.apply {{.*}}(%[[I]], %[[K]])
// CHECK-NEXT:      memref.load %x[%[[AT]]]
// CHECK-NEXT:      memref.load %w[%[[I]], %[[K]]]
// CHECK-NOT:       arith.divsi
// CHECK:           memref.store %{{.*}}, %y[%[[I]]]
func.func @window(%x: memref<?xindex>, %w: memref<?x3xindex>, %y: memref<?xindex>) {
  linalg.generic {
    indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%x, %w : memref<?xindex>, memref<?x3xindex>) outs(%y : memref<?xindex>) {
  ^bb0(%a: index, %b: index, %sum: index):
    %k = linalg.index 1 : index
    %unused = arith.divsi %a, %k : index
    %product = arith.muli %a, %b : index
    %total = arith.addi %sum, %product : index
    linalg.yield %total : index
  }
  return
}

// CHECK-LABEL: @softmax
// CHECK:       arith.maximumf
// CHECK:       math.exp
// CHECK:       arith.addf
// CHECK:       arith.divf
func.func @softmax(%x: memref<4x?xf32>) {
  linalg.softmax dimension(0) ins(%x : memref<4x?xf32>) outs(%x : memref<4x?xf32>)
  return
}

// CHECK-LABEL: @tensors_stay
// CHECK-NEXT:  linalg.abs
func.func @tensors_stay(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.abs ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
