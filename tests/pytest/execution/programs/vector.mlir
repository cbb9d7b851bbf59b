// Each function takes no argument, and returns what the comment above it says.

// [[2, 5], [3, 6], [0, 0]], [[1, 2, 3], [4, 2, 3]]
func.func @transfers() -> (tensor<3x2xi32>, tensor<2x3xi32>) {
  %t = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0 : i32
  %v = vector.transfer_read %t[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : tensor<2x3xi32>, vector<3x2xi32>
  %e = tensor.empty() : tensor<3x2xi32>
  %a = vector.transfer_write %v, %e[%c0, %c0] {in_bounds = [true, true]} : vector<3x2xi32>, tensor<3x2xi32>
  %b = vector.transfer_write %v, %t[%c1, %c1] {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<3x2xi32>, tensor<2x3xi32>
  return %a, %b : tensor<3x2xi32>, tensor<2x3xi32>
}

// [1, 1, 2, 2, 3, 1]
func.func @loads_and_stores() -> memref<6xi32> {
  %m = memref.alloc() : memref<6xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %v = arith.constant dense<[1, 2, 3]> : vector<3xi32>
  vector.store %v, %m[%c0] : memref<6xi32>, vector<3xi32>
  %w = affine.vector_load %m[0] : memref<6xi32>, vector<3xi32>
  affine.vector_store %w, %m[%c1 + 1] : memref<6xi32>, vector<3xi32>
  %mask = vector.create_mask %c1 : vector<3xi1>
  vector.maskedstore %m[%c5], %mask, %w : memref<6xi32>, vector<3xi1>, vector<3xi32>
  %x = vector.maskedload %m[%c5], %mask, %v : memref<6xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  %y = vector.shuffle %x, %v [0, 4] : vector<3xi32>, vector<3xi32>
  vector.store %y, %m[%c1] : memref<6xi32>, vector<2xi32>
  return %m : memref<6xi32>
}

// 2, 9, 24
func.func @shaping() -> (i32, i32, i32) {
  %v = arith.constant dense<[1, 2, 3]> : vector<3xi32>
  %nine = arith.constant 9 : i32
  %c1 = arith.constant 1 : index
  %wide = vector.broadcast %v : vector<3xi32> to vector<2x3xi32>
  %new = vector.insert %nine, %wide[0, %c1] : i32 into vector<2x3xi32>
  %tall = vector.transpose %new, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  %a = vector.extract %wide[0, 1] : i32 from vector<2x3xi32>
  %b = vector.extract %tall[1, 0] : i32 from vector<3x2xi32>
  %flat = vector.shape_cast %tall : vector<3x2xi32> to vector<6xi32>
  %part = vector.extract_strided_slice %flat {offsets = [2], sizes = [2], strides = [1]} : vector<6xi32> to vector<2xi32>
  %moved = vector.insert_strided_slice %part, %flat {offsets = [4], strides = [1]} : vector<2xi32> into vector<6xi32>
  %c = vector.reduction <add>, %moved : vector<6xi32> into i32
  return %a, %b, %c : i32, i32, i32
}
