// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

#each = affine_map<(i) -> (i)>
#trait = {doc = "two at once", indexing_maps = [affine_map<(i) -> ()>, #each, #each], iterator_types = ["parallel"], leading}

// CHECK-LABEL: @generic
func.func @generic(%v: vector<2xf32>, %a: tensor<4xf32>, %i: tensor<4xindex>) {
  // CHECK-NEXT: linalg.generic {indexing_maps = [{{.*}}], iterator_types = ["parallel"], doc = "two at once"} ins(%v : vector<2xf32>) outs(%a, %i : {{.*}}) attrs = {leading, trailing} {
  // CHECK: linalg.index 0 : index
  // CHECK: } -> (tensor<4xf32>, tensor<4xindex>)
  %0:2 = linalg.generic #trait ins(%v : vector<2xf32>) outs(%a, %i : tensor<4xf32>, tensor<4xindex>) attrs = {trailing} {
  ^bb0(%whole: vector<2xf32>, %x: f32, %old: index):
    %new = linalg.index 0 : index
    linalg.yield %x, %new : f32, index
  } -> (tensor<4xf32>, tensor<4xindex>)
  return
}

// CHECK-LABEL: @map
func.func @map(%a: tensor<4xf32>, %mask: tensor<4xi1>, %m: memref<4xindex>) {
  // CHECK-NEXT: linalg.map ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%mask : tensor<4xi1>) {tag}
  // CHECK-NEXT: (%[[X:.*]]: f32, %[[Y:.*]]: f32, %{{.*}}: i1) {
  // CHECK-NEXT: arith.cmpf oeq, %[[X]], %[[Y]] : f32
  %0 = linalg.map { arith.cmpf {predicate = 1} } ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%mask : tensor<4xi1>) {tag}
  // CHECK: linalg.map outs(%m : memref<4xindex>)
  // CHECK-NEXT: (%old: index) {
  // CHECK-NEXT: linalg.index 0
  linalg.map outs(%m : memref<4xindex>) (%old: index) {
    %i = linalg.index 0 : index
    linalg.yield %i : index
  }
  return
}

// CHECK-LABEL: @reduce
func.func @reduce(%a: tensor<4x8xf32>, %bytes: tensor<4x8xi8>, %sums: tensor<4xf32>, %counts: tensor<4xi32>) {
  // CHECK-NEXT: linalg.reduce ins(%a:tensor<4x8xf32>) outs(%sums:tensor<4xf32>) dimensions = [1] {tag}
  // CHECK-NEXT: (%[[X:.*]]: f32, %[[SUM:.*]]: f32) {
  // CHECK-NEXT: arith.subf %[[SUM]], %[[X]] fastmath<fast> : f32
  %0 = linalg.reduce { arith.subf {fastmath = #arith.fastmath<fast>} } ins(%a : tensor<4x8xf32>) outs(%sums : tensor<4xf32>) dimensions = [1] {tag}
  // CHECK: linalg.reduce ins(%a, %bytes:{{.*}}) outs(%sums, %counts:{{.*}}) dimensions = [1]
  // CHECK-NEXT: (%x: f32, %byte: i8, %sum: f32, %count: i32) {
  %1:2 = linalg.reduce ins(%a, %bytes : tensor<4x8xf32>, tensor<4x8xi8>) outs(%sums, %counts : tensor<4xf32>, tensor<4xi32>) dimensions = [1]
  (%x: f32, %byte: i8, %sum: f32, %count: i32) {
    %wide = arith.extui %byte : i8 to i32
    %new_count = arith.addi %wide, %count : i32
    %new_sum = arith.addf %x, %sum : f32
    linalg.yield %new_sum, %new_count : f32, i32
  }
  return
}
