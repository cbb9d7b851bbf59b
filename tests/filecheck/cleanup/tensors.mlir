// RUN: xdsl-ext opt %s -p canonicalize | filecheck %s

// CHECK-LABEL: func.func @static_tile
// CHECK-NEXT:    %[[A:.*]] = tensor.extract_slice %a[2, 0] [4, 8] [1, 1] : tensor<16x8xf32> to tensor<4x8xf32>
// CHECK-NEXT:    %[[E:.*]] = tensor.empty() : tensor<4x8xf32>
// CHECK-NEXT:    %[[R:.*]] = linalg.exp ins(%[[A]] : tensor<4x8xf32>) outs(%[[E]] : tensor<4x8xf32>)
// CHECK-NEXT:    %[[I:.*]] = tensor.insert_slice %[[R]] into %a[2, 0] [4, 8] [1, 1] : tensor<4x8xf32> into tensor<16x8xf32>
// CHECK-NEXT:    func.return %[[I]]
func.func @static_tile(%a: tensor<16x8xf32>) -> tensor<16x8xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = affine.min affine_map<(i) -> (4, 16 - i)>(%c2)
  %tile = tensor.extract_slice %a[%c2, 0] [%n, 8] [1, 1] : tensor<16x8xf32> to tensor<?x8xf32>
  %rows = tensor.dim %tile, %c0 : tensor<?x8xf32>
  %e = tensor.empty(%rows) : tensor<?x8xf32>
  %r = linalg.exp ins(%tile : tensor<?x8xf32>) outs(%e : tensor<?x8xf32>) -> tensor<?x8xf32>
  %i = tensor.insert_slice %r into %a[%c2, 0] [%n, 8] [1, 1] : tensor<?x8xf32> into tensor<16x8xf32>
  return %i : tensor<16x8xf32>
}

// CHECK-LABEL: func.func @slice_of_slice
// CHECK-NEXT:    %[[O:.*]] = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%i)
// CHECK-NEXT:    tensor.extract_slice %a[3, %[[O]]] [1, 2] [1, 6] : tensor<8x32xf32> to tensor<2xf32>
// CHECK-NEXT:    func.return
func.func @slice_of_slice(%a: tensor<8x32xf32>, %i: index) -> tensor<2xf32> {
  %row = tensor.extract_slice %a[3, 1] [1, 12] [1, 2] : tensor<8x32xf32> to tensor<12xf32>
  %part = tensor.extract_slice %row[%i] [2] [3] : tensor<12xf32> to tensor<2xf32>
  return %part : tensor<2xf32>
}

// The inner extract goes on matching its insert, so that both can be in place.
// CHECK-LABEL: func.func @slice_of_updated_slice
// CHECK:         tensor.extract_slice %half[1]
func.func @slice_of_updated_slice(%a: tensor<8xf32>) -> tensor<4xf32> {
  %half = tensor.extract_slice %a[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %part = tensor.extract_slice %half[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %new = linalg.exp ins(%part : tensor<2xf32>) outs(%part : tensor<2xf32>) -> tensor<2xf32>
  %r = tensor.insert_slice %new into %half[1] [2] [1] : tensor<2xf32> into tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: func.func @round_trips
// CHECK-NEXT:    func.return %b, %a, %a
func.func @round_trips(%a: tensor<?xf32>, %b: tensor<2xf32>, %i: index) -> (tensor<2xf32>, tensor<?xf32>, tensor<?xf32>) {
  %in = tensor.insert_slice %b into %a[%i] [2] [1] : tensor<2xf32> into tensor<?xf32>
  %out = tensor.extract_slice %in[%i] [2] [1] : tensor<?xf32> to tensor<2xf32>
  %old = tensor.extract_slice %a[%i] [2] [1] : tensor<?xf32> to tensor<2xf32>
  %back = tensor.insert_slice %old into %in[%i] [2] [1] : tensor<2xf32> into tensor<?xf32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %in, %c0 : tensor<?xf32>
  %whole = tensor.extract_slice %a[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>
  return %out, %back, %whole : tensor<2xf32>, tensor<?xf32>, tensor<?xf32>
}

// Constants that would not verify stay operands: the code may never run.
// CHECK-LABEL: func.func @out_of_bounds
// CHECK:         tensor.extract_slice %a[%c7] [2] [1]
// CHECK:         tensor.empty(%minus)
// CHECK:         tensor.cast %a : tensor<8xf32> to tensor<?xf32>
func.func @out_of_bounds(%a: tensor<8xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<?xf32>, tensor<2xf32>) {
  %c7 = arith.constant 7 : index
  %minus = arith.constant -1 : index
  %s = tensor.extract_slice %a[%c7] [2] [1] : tensor<8xf32> to tensor<2xf32>
  %e = tensor.empty(%minus) : tensor<?xf32>
  %vague = tensor.cast %a : tensor<8xf32> to tensor<?xf32>
  %c = linalg.copy ins(%vague : tensor<?xf32>) outs(%b : tensor<2xf32>) -> tensor<2xf32>
  return %s, %e, %c : tensor<2xf32>, tensor<?xf32>, tensor<2xf32>
}

// CHECK-LABEL: func.func @reshapes
// CHECK-NEXT:    %[[R:.*]] = tensor.collapse_shape %a {{.*}} : tensor<2x3x4xf32> into tensor<6x4xf32>
// CHECK-NEXT:    func.return %[[R]]
func.func @reshapes(%a: tensor<2x3x4xf32>) -> tensor<6x4xf32> {
  %c6 = arith.constant 6 : index
  %vague = tensor.cast %a : tensor<2x3x4xf32> to tensor<?x3x4xf32>
  %flat = tensor.collapse_shape %vague [[0, 1, 2]] : tensor<?x3x4xf32> into tensor<?xf32>
  %rows = tensor.expand_shape %flat [[0, 1]] output_shape [%c6, 4] : tensor<?xf32> into tensor<?x4xf32>
  %r = tensor.cast %rows : tensor<?x4xf32> to tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}

// CHECK-LABEL: func.func @elements
// CHECK-NEXT:    %[[THREE:.*]] = arith.constant 3 : index
// CHECK-NEXT:    %[[SUM:.*]] = arith.addi %i, %x
// CHECK-NEXT:    func.return %[[THREE]], %x, %[[SUM]]
func.func @elements(%x: index, %i: index, %e: tensor<4xindex>) -> (index, index, index) {
  %c1 = arith.constant 1 : index
  %table = arith.constant dense<[2, 3]> : tensor<2xindex>
  %a = tensor.extract %table[%c1] : tensor<2xindex>
  %filled = linalg.fill ins(%x : index) outs(%e : tensor<4xindex>) -> tensor<4xindex>
  %b = tensor.extract %filled[%i] : tensor<4xindex>
  %generated = tensor.generate {
  ^bb0(%j: index):
    %sum = arith.addi %j, %x : index
    tensor.yield %sum : index
  } : tensor<4xindex>
  %c = tensor.extract %generated[%i] : tensor<4xindex>
  return %a, %b, %c : index, index, index
}

// CHECK-LABEL: func.func @pad
// CHECK:         tensor.pad %a low[0] high[%n]
// CHECK:         tensor<?xf32> to tensor<8xf32>
// CHECK-NEXT:    func.return
func.func @pad(%a: tensor<?xf32>, %n: index, %x: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %padded = tensor.pad %a low[%c0] high[%n] {
  ^bb0(%i: index):
    tensor.yield %x : f32
  } : tensor<?xf32> to tensor<?xf32>
  %r = tensor.cast %padded : tensor<?xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}
