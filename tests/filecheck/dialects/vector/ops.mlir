// RUN: ROUNDTRIP

// CHECK-LABEL: @printing
// CHECK: "vector.print"(%v) {{.*}}: (vector<4xf32>) -> ()
// CHECK: "vector.print"() <{stringLiteral = "done\0A"
// CHECK: "vector.print"(%x) <{punctuation = #vector.punctuation<comma>}> {tag}
func.func @printing(%v: vector<4xf32>, %x: i32) {
  vector.print %v : vector<4xf32>
  vector.print str "done\n"
  vector.print %x : i32 punctuation <comma> {tag}
  vector.print punctuation <open>
  return
}

// -----

// CHECK-LABEL: @memory
// CHECK: vector.transfer_read %m[%n, %n], %x {tag, in_bounds = [true]} : memref<?x?xf32>, vector<4xf32>
// CHECK: vector.gather %m[%n, %n] [%i], %k, %v :
// CHECK: vector.mask %k, %v {
func.func @memory(%m: memref<?x?xf32>, %t: tensor<8xf32>, %n: index, %x: f32, %k: vector<4xi1>, %i: vector<4xindex>) {
  %v = vector.transfer_read %m[%n, %n], %x {in_bounds = [true], tag} : memref<?x?xf32>, vector<4xf32>
  %0 = vector.transfer_write %v, %t[%n], %k {tag} : vector<4xf32>, tensor<8xf32>
  %1 = vector.transfer_read %m[%n, %n], %x {permutation_map = affine_map<(i, j) -> (0, i)>, in_bounds = [true, false]} : memref<?x?xf32>, vector<2x4xf32>
  %2 = vector.load %m[%n, %n] {alignment = 16 : i64} : memref<?x?xf32>, vector<4xf32>
  vector.maskedstore %m[%n, %n], %k, %v {alignment = 4 : i64} : memref<?x?xf32>, vector<4xi1>, vector<4xf32>
  %3 = vector.gather %m[%n, %n][%i], %k, %v : memref<?x?xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %4 = vector.mask %k, %v { vector.transfer_read %t[%n], %x : tensor<8xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
  vector.mask %k { vector.transfer_write %v, %m[%n, %n] : vector<4xf32>, memref<?x?xf32> } {tag} : vector<4xi1>
  return
}

// -----

// CHECK-LABEL: @shaping
// CHECK: vector.constant_mask [1, 3] : vector<2x4xi1>
// CHECK: vector.transpose %v, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
// CHECK: vector.shape_cast %v {tag} : vector<2x4xf32> to vector<8xf32>
func.func @shaping(%v: vector<2x4xf32>, %x: f32, %n: index, %m: memref<2x4xf32>) {
  %view = vector.type_cast %m : memref<2x4xf32> to memref<vector<2x4xf32>>
  %0 = vector.vscale
  %1 = vector.step : vector<[4]xindex>
  %2 = vector.constant_mask [1, 3] : vector<2x4xi1>
  %3 = vector.from_elements %x, %x : vector<2xf32>
  %4 = vector.transpose %v, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %5 = vector.shape_cast %v {tag} : vector<2x4xf32> to vector<8xf32>
  %6 = vector.extract_strided_slice %v {offsets = [1], sizes = [1], strides = [1]} : vector<2x4xf32> to vector<1x4xf32>
  %7 = vector.insert_strided_slice %3, %v {offsets = [1, 2], strides = [1]} : vector<2xf32> into vector<2x4xf32>
  %8 = vector.extract %v[%n] : vector<4xf32> from vector<2x4xf32>
  %9 = vector.insert %x, %v[0, %n] : f32 into vector<2x4xf32>
  %10 = vector.broadcast %x : f32 to vector<f32>
  %11 = vector.shuffle %3, %3 [0, 3] : vector<2xf32>, vector<2xf32>
  return
}

// -----

#dot = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
// CHECK-LABEL: @products
// CHECK: vector.contract {{.*}}iterator_types = ["reduction"]{{.*}} %a, %a, %x {tag} : vector<2xf32>, vector<2xf32> into f32
// CHECK: vector.outerproduct %a, %b, %c {kind = #vector.kind<maxnumf>} : vector<2xf32>, vector<4xf32>
// CHECK: vector.multi_reduction <mul>, %c, %a [1] : vector<2x4xf32> to vector<2xf32>
func.func @products(%a: vector<2xf32>, %b: vector<4xf32>, %c: vector<2x4xf32>, %x: f32) {
  %0 = vector.contract #dot %a, %a, %x {tag} : vector<2xf32>, vector<2xf32> into f32
  %1 = vector.contract {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"], kind = #vector.kind<minimumf>} %c, %b, %a : vector<2x4xf32>, vector<4xf32> into vector<2xf32>
  %2 = vector.outerproduct %a, %b, %c {kind = #vector.kind<maxnumf>} : vector<2xf32>, vector<4xf32>
  %3 = vector.outerproduct %a, %x : vector<2xf32>, f32
  %4 = vector.multi_reduction <mul>, %c, %a [1] : vector<2x4xf32> to vector<2xf32>
  %5 = vector.reduction <add>, %b, %x : vector<4xf32> into f32
  return
}

// -----

// CHECK-LABEL: @memref_of_vectors
// CHECK: vector.load %m[%i] : memref<8xvector<4xf32>>, vector<4xf32>
func.func @memref_of_vectors(%m: memref<8xvector<4xf32>>, %i: index) {
  %v = vector.load %m[%i] : memref<8xvector<4xf32>>, vector<4xf32>
  vector.store %v, %m[%i] : memref<8xvector<4xf32>>, vector<4xf32>
  return
}
