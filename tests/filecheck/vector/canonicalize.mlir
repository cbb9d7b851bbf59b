// RUN: xdsl-ext opt %s -p canonicalize | filecheck %s

// CHECK-LABEL: @read_of_write
// CHECK-NEXT:    %[[T:.*]] = vector.transpose %v, [1, 0]
// CHECK-NEXT:    func.return %[[T]]
func.func @read_of_write(%t: tensor<8x8xf32>, %v: vector<2x4xf32>, %i: index, %pad: f32) -> vector<4x2xf32> {
  %next = affine.apply affine_map<(i) -> (i + 2)>(%i)
  %a = vector.transfer_write %v, %t[%i, %i] {in_bounds = [true, true]} : vector<2x4xf32>, tensor<8x8xf32>
  %b = vector.transfer_write %v, %a[%next, %i] {in_bounds = [true, true]} : vector<2x4xf32>, tensor<8x8xf32>
  %r = vector.transfer_read %b[%i, %i], %pad {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (j, i)>} : tensor<8x8xf32>, vector<4x2xf32>
  return %r : vector<4x2xf32>
}

// The lanes past the end come back as the padding.
// CHECK-LABEL: @read_of_clipped_write
// CHECK:         vector.transfer_read
func.func @read_of_clipped_write(%t: tensor<?xf32>, %v: vector<4xf32>, %i: index, %pad: f32) -> vector<4xf32> {
  %a = vector.transfer_write %v, %t[%i] : vector<4xf32>, tensor<?xf32>
  %r = vector.transfer_read %a[%i], %pad : tensor<?xf32>, vector<4xf32>
  return %r : vector<4xf32>
}

// CHECK-LABEL: @read_within_a_fill
// CHECK-NEXT:    %[[B:.*]] = vector.broadcast %x : f32 to vector<2xf32>
// CHECK-NEXT:    func.return %[[B]]
func.func @read_within_a_fill(%t: tensor<8xf32>, %x: f32) -> vector<2xf32> {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %v = vector.broadcast %x : f32 to vector<8xf32>
  %a = vector.transfer_write %v, %t[%c0] : vector<8xf32>, tensor<8xf32>
  %r = vector.transfer_read %a[%c3], %x : tensor<8xf32>, vector<2xf32>
  return %r : vector<2xf32>
}

// CHECK-LABEL: @write_after_write
// CHECK-NEXT:    vector.transfer_write %w, %t[%i]
// CHECK-NEXT:    func.return
func.func @write_after_write(%t: tensor<8xf32>, %v: vector<2xf32>, %w: vector<4xf32>, %i: index) -> tensor<8xf32> {
  %a = vector.transfer_write %v, %t[%i] {in_bounds = [true]} : vector<2xf32>, tensor<8xf32>
  %b = vector.transfer_write %w, %a[%i] {in_bounds = [true]} : vector<4xf32>, tensor<8xf32>
  return %b : tensor<8xf32>
}

// CHECK-LABEL: @write_of_read
// CHECK-NEXT:    func.return %t, %t
func.func @write_of_read(%t: tensor<4xf32>, %other: tensor<4xf32>, %pad: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %t[%c0], %pad : tensor<4xf32>, vector<4xf32>
  %a = vector.transfer_write %v, %t[%c0] : vector<4xf32>, tensor<4xf32>
  %b = vector.transfer_write %v, %other[%c0] : vector<4xf32>, tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @in_bounds
// CHECK:         vector.transfer_write %v, %m[%i, %i] {in_bounds = [true, false]} : vector<4x4xf32>, memref<16x15xf32>
func.func @in_bounds(%m: memref<16x15xf32>, %v: vector<4x4xf32>) {
  %vague = memref.cast %m : memref<16x15xf32> to memref<?x?xf32>
  affine.for %i = 0 to 16 step 4 {
    vector.transfer_write %v, %vague[%i, %i] : vector<4x4xf32>, memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @rearrangements
// CHECK-NEXT:    %[[E:.*]] = vector.extract %v[1, 2] : f32
// CHECK-NEXT:    func.return %v, %row, %[[E]]
func.func @rearrangements(%v: vector<2x3xf32>, %row: vector<2xf32>) -> (vector<2x3xf32>, vector<2xf32>, f32) {
  %t = vector.transpose %v, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  %back = vector.transpose %t, [1, 0] : vector<3x2xf32> to vector<2x3xf32>
  %new = vector.insert %row, %t[0] : vector<2xf32> into vector<3x2xf32>
  %many = vector.broadcast %new : vector<3x2xf32> to vector<4x3x2xf32>
  %flat = vector.shape_cast %many : vector<4x3x2xf32> to vector<12x2xf32>
  %first = vector.extract %flat[3] : vector<2xf32> from vector<12x2xf32>
  %last = vector.extract %flat[11, 1] : f32 from vector<12x2xf32>
  return %back, %first, %last : vector<2x3xf32>, vector<2xf32>, f32
}

// CHECK-LABEL: @constants
// CHECK-DAG:     arith.constant dense<[3, 4]> : vector<2xi32>
// CHECK-DAG:     arith.constant dense<2> : vector<3xi32>
// CHECK-DAG:     vector.constant_mask [1, 4] : vector<2x4xi1>
func.func @constants() -> (vector<2xi32>, vector<3xi32>, vector<2x4xi1>) {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %c = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
  %row = vector.extract %c[%c1] : vector<2xi32> from vector<2x2xi32>
  %two = vector.extract %c[0, 1] : i32 from vector<2x2xi32>
  %twos = vector.from_elements %two, %two, %two : vector<3xi32>
  %mask = vector.create_mask %c1, %c9 : vector<2x4xi1>
  return %row, %twos, %mask : vector<2xi32>, vector<3xi32>, vector<2x4xi1>
}

// CHECK-LABEL: @reduction_of_one
// CHECK:         arith.maximumf
func.func @reduction_of_one(%v: vector<4x1xf32>, %acc: vector<4xf32>) -> vector<4xf32> {
  %r = vector.multi_reduction <maximumf>, %v, %acc [1] : vector<4x1xf32> to vector<4xf32>
  return %r : vector<4xf32>
}

// Neither a scalable vector nor a masked op has the lanes that its type shows.
// CHECK-LABEL: @unknown_lanes
// CHECK:         vector.reduction
// CHECK:         vector.transfer_write
// CHECK:         vector.transfer_read
func.func @unknown_lanes(%s: vector<[1]xf32>, %t: tensor<4xf32>, %v: vector<4xf32>, %mask: vector<4xi1>) -> vector<4xf32> {
  %c0 = arith.constant 0 : index
  %sum = vector.reduction <add>, %s : vector<[1]xf32> into f32
  %a = vector.mask %mask { vector.transfer_write %v, %t[%c0] {in_bounds = [true]} : vector<4xf32>, tensor<4xf32> } : vector<4xi1> -> tensor<4xf32>
  %r = vector.transfer_read %a[%c0], %sum {in_bounds = [true]} : tensor<4xf32>, vector<4xf32>
  return %r : vector<4xf32>
}
