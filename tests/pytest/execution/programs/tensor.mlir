// Each function takes no argument, and returns what the comment above it says.

// [4, 6], [[1, 2, 3], [4, 6, 6]], 2
func.func @slices() -> (tensor<2xi32>, tensor<2x3xi32>, index) {
  %t = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %c1 = arith.constant 1 : index
  %row = tensor.extract_slice %t[%c1, 0] [1, 2] [1, 2] : tensor<2x3xi32> to tensor<2xi32>
  %new = tensor.insert_slice %row into %t[1, 0] [1, 2] [1, %c1] : tensor<2xi32> into tensor<2x3xi32>
  %rank = tensor.rank %t : tensor<2x3xi32>
  return %row, %new, %rank : tensor<2xi32>, tensor<2x3xi32>, index
}

// [2, 3, 5, 6], [[2], [3], [5], [6]]
func.func @reshapes_of_a_view() -> (tensor<4xi32>, tensor<?x1xi32>) {
  %t = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %part = tensor.extract_slice %t[0, 1] [2, 2] [1, 1] : tensor<2x3xi32> to tensor<2x2xi32>
  %flat = tensor.collapse_shape %part [[0, 1]] : tensor<2x2xi32> into tensor<4xi32>
  %any = tensor.cast %flat : tensor<4xi32> to tensor<?xi32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %any, %c0 : tensor<?xi32>
  %column = tensor.expand_shape %any [[0, 1]] output_shape [%n, 1] : tensor<?xi32> into tensor<?x1xi32>
  return %flat, %column : tensor<4xi32>, tensor<?x1xi32>
}

// [9, 7, 7, 9, 9], [0, 7, 7, 3], [[0, 1], [1, 2]]
func.func @regions() -> (tensor<5xindex>, tensor<?xindex>, tensor<?x2xindex>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c7 = arith.constant 7 : index
  %c9 = arith.constant 9 : index
  %t = tensor.splat %c7 : tensor<2xindex>
  %a = tensor.pad %t low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %c9 : index
  } : tensor<2xindex> to tensor<5xindex>
  %b = tensor.pad %t low[%c1] high[1] {
  ^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<2xindex> to tensor<?xindex>
  %c = tensor.generate %c2 {
  ^bb0(%i: index, %j: index):
    %s = arith.addi %i, %j : index
    tensor.yield %s : index
  } : tensor<?x2xindex>
  return %a, %b, %c : tensor<5xindex>, tensor<?xindex>, tensor<?x2xindex>
}

// 6.0, [3.0, 6.0], []
func.func @rank_0_and_empty() -> (tensor<f32>, tensor<2xf32>, tensor<0xf32>) {
  %t = arith.constant dense<3.0> : tensor<f32>
  %sum = arith.addf %t, %t : tensor<f32>
  %x = tensor.extract %t[] : tensor<f32>
  %first = tensor.from_elements %x : tensor<1xf32>
  %second = tensor.expand_shape %sum [] output_shape [1] : tensor<f32> into tensor<1xf32>
  %none = tensor.empty() : tensor<0xf32>
  %both = tensor.concat dim(0) %first, %none, %second : (tensor<1xf32>, tensor<0xf32>, tensor<1xf32>) -> tensor<2xf32>
  return %sum, %both, %none : tensor<f32>, tensor<2xf32>, tensor<0xf32>
}

// [2, 4, 6, 8, 10]
func.func @forall_with_a_partial_tile() -> tensor<5xi32> {
  %t = arith.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
  %r = scf.forall (%i) = (0) to (5) step (2) shared_outs(%out = %t) -> tensor<5xi32> {
    %n = affine.min affine_map<(i) -> (2, 5 - i)>(%i)
    %tile = tensor.extract_slice %out[%i] [%n] [1] : tensor<5xi32> to tensor<?xi32>
    %twice = arith.addi %tile, %tile : tensor<?xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %twice into %out[%i] [%n] [1] : tensor<?xi32> into tensor<5xi32>
    }
  }
  return %r : tensor<5xi32>
}

// [1, 2], [1.5, -2.0], [True, False]
func.func @constants() -> (tensor<2xi16>, tensor<2xf16>, tensor<2xi1>) {
  %a = arith.constant dense_resource<weights> : tensor<2xi16>
  %b = arith.constant dense<[1.5, -2.0]> : tensor<2xf16>
  %c = arith.constant dense<[true, false]> : tensor<2xi1>
  return %a, %b, %c : tensor<2xi16>, tensor<2xf16>, tensor<2xi1>
}

{-# dialect_resources: { builtin: { weights: "0x0200000001000200" } } #-}
