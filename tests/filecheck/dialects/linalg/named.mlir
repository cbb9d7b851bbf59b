// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

// CHECK-LABEL: @elementwise
func.func @elementwise(%a: tensor<4x8xf32>, %x: f32, %row: tensor<8xf32>, %mask: tensor<4x8xi1>, %bytes: tensor<4x8xi8>) {
  // CHECK-NEXT: linalg.tanh ins(%a : tensor<4x8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  %0 = linalg.tanh ins(%a : tensor<4x8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  // CHECK-NEXT: linalg.add {before, after = 1 : i32} ins(%a, %x : tensor<4x8xf32>, f32)
  %1 = linalg.add {before} ins(%a, %x : tensor<4x8xf32>, f32) outs(%a : tensor<4x8xf32>) {after = 1 : i32} -> tensor<4x8xf32>
  // CHECK-NEXT: linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%bytes : tensor<4x8xi8>)
  %2 = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%bytes : tensor<4x8xi8>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  // CHECK-NEXT: linalg.elementwise kind=#linalg.elementwise_kind<select> {tag} ins(%mask, %a, %a :
  %3 = linalg.elementwise kind=#linalg.elementwise_kind<select> {tag} ins(%mask, %a, %a : tensor<4x8xi1>, tensor<4x8xf32>, tensor<4x8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  // CHECK-NEXT: linalg.elementwise kind=#linalg.elementwise_kind<exp> indexing_maps = [affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>] ins(%row :
  %4 = linalg.elementwise kind=#linalg.elementwise_kind<exp> indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>] ins(%row : tensor<8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// CHECK-LABEL: @fills
func.func @fills(%i: index, %indices: memref<4xindex>, %v: vector<2xf32>, %vectors: memref<vector<2xf32>>, %bound: f64, %seed: i32, %m: memref<?x?xf32>) {
  // CHECK-NEXT: linalg.fill ins(%i : index) outs(%indices : memref<4xindex>)
  linalg.fill ins(%i : index) outs(%indices : memref<4xindex>)
  // CHECK-NEXT: linalg.fill ins(%v : vector<2xf32>) outs(%vectors : memref<vector<2xf32>>)
  linalg.fill ins(%v : vector<2xf32>) outs(%vectors : memref<vector<2xf32>>)
  // CHECK-NEXT: linalg.fill_rng_2d ins(%bound, %bound, %seed : f64, f64, i32)
  linalg.fill_rng_2d ins(%bound, %bound, %seed : f64, f64, i32) outs(%m : memref<?x?xf32>)
  return
}

#ki = affine_map<(i, j, k) -> (k, i)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ij = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: @contractions
func.func @contractions(%a: memref<?x?xi8>, %batch: memref<?x?x?xi8>, %c: memref<?x?xi32>, %zero: i32) {
  // CHECK-NEXT: linalg.matmul ins(%a, %a : memref<?x?xi8>, memref<?x?xi8>) outs(%c : memref<?x?xi32>)
  linalg.matmul ins(%a, %a : memref<?x?xi8>, memref<?x?xi8>) outs(%c : memref<?x?xi32>)
  // CHECK-NEXT: linalg.matmul indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, {{.*}}] {cast = #linalg.type_fn<cast_unsigned>} ins
  linalg.matmul indexing_maps = [#ki, #kj, #ij] {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %a : memref<?x?xi8>, memref<?x?xi8>) outs(%c : memref<?x?xi32>)
  // CHECK-NEXT: linalg.contract indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, {{.*}}] {tag} ins
  linalg.contract indexing_maps = [#ki, #kj, #ij] {tag} ins(%a, %a : memref<?x?xi8>, memref<?x?xi8>) outs(%c : memref<?x?xi32>)
  // CHECK-NEXT: linalg.batch_reduce_matmul ins(%batch, %batch :
  linalg.batch_reduce_matmul ins(%batch, %batch : memref<?x?x?xi8>, memref<?x?x?xi8>) outs(%c : memref<?x?xi32>)
  // CHECK-NEXT: linalg.quantized_matmul ins(%a, %a, %zero, %zero :
  linalg.quantized_matmul ins(%a, %a, %zero, %zero : memref<?x?xi8>, memref<?x?xi8>, i32, i32) outs(%c : memref<?x?xi32>)
  return
}

// CHECK-LABEL: @windows
func.func @windows(%image: tensor<1x2x9x9xf32>, %filter: tensor<2x2x3x3xf32>, %window: tensor<3x3xf32>, %large: tensor<1x2x7x7xf32>, %small: tensor<1x2x4x4xf32>) {
  // CHECK-NEXT: linalg.conv_2d_nchw_fchw ins(%image, %filter :
  %0 = linalg.conv_2d_nchw_fchw ins(%image, %filter : tensor<1x2x9x9xf32>, tensor<2x2x3x3xf32>) outs(%large : tensor<1x2x7x7xf32>) -> tensor<1x2x7x7xf32>
  // CHECK-NEXT: linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>} ins(%image, %window :
  %1 = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>} ins(%image, %window : tensor<1x2x9x9xf32>, tensor<3x3xf32>) outs(%small : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  return
}

// CHECK-LABEL: @layout
func.func @layout(%a: tensor<4x8xcomplex<f32>>, %b: tensor<8x4xcomplex<f32>>, %scalar: memref<index>, %m: memref<2x3xindex>) {
  // CHECK-NEXT: linalg.transpose ins(%a:{{.*}}) outs(%b:{{.*}}) permutation = [1, 0] {tag}
  %0 = linalg.transpose ins(%a : tensor<4x8xcomplex<f32>>) outs(%b : tensor<8x4xcomplex<f32>>) permutation = [1, 0] {tag}
  // CHECK-NEXT: linalg.broadcast ins(%scalar:memref<index>) outs(%m:memref<2x3xindex>) dimensions = [0, 1] {tag}
  linalg.broadcast ins(%scalar : memref<index>) outs(%m : memref<2x3xindex>) dimensions = [0, 1] {tag}
  return
}

// CHECK-LABEL: @softmax
func.func @softmax(%t: tensor<4x?xf32>, %m: memref<4x8xf32>) {
  // CHECK-NEXT: linalg.softmax {tag} dimension(1) ins(%t : tensor<4x?xf32>) outs(%t : tensor<4x?xf32>) -> tensor<4x?xf32>
  %0 = linalg.softmax {tag} dimension(1) ins(%t : tensor<4x?xf32>) outs(%t : tensor<4x?xf32>) -> tensor<4x?xf32>
  // CHECK-NEXT: linalg.softmax dimension(0) ins(%m : memref<4x8xf32>) outs(%m : memref<4x8xf32>)
  linalg.softmax dimension(0) ins(%m : memref<4x8xf32>) outs(%m : memref<4x8xf32>)
  return
}
