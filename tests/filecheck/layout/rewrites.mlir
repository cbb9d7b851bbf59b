// RUN: xdsl-ext opt %s -p transform-interpreter --split-input-file | filecheck %s

// Only the operands that a cut loop indexes are packed, and only ragged ones are padded.
// CHECK-LABEL: @rows
// CHECK:      linalg.pack %a padding_value({{.*}}) inner_dims_pos = [0] inner_tiles = [4] {{.*}} -> tensor<4x6x4xf32>
// CHECK-NOT:  linalg.pack %b
// CHECK:      linalg.generic {{.*}} ins(%{{.*}}, %b :
// CHECK:      linalg.unpack {{.*}} into %c
!op = !transform.any_op
func.func @rows(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %0 = transform.structured.pack %matmul packed_sizes = [4, 0, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @greedy
// CHECK: linalg.pack %a inner_dims_pos = [1, 0] inner_tiles = [3, 2]
// CHECK: linalg.pack %b padding_value({{.*}}) inner_dims_pos = [0, 1] inner_tiles = [3, 10]
// CHECK: iterator_types = ["reduction", "parallel", "parallel", "reduction", "parallel", "parallel"]
!op = !transform.any_op
func.func @greedy(%a: tensor<12x6xf32>, %b: tensor<6x8xf32>, %c: tensor<12x8xf32>) -> tensor<12x8xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<12x6xf32>, tensor<6x8xf32>) outs(%c : tensor<12x8xf32>) -> tensor<12x8xf32>
  return %y : tensor<12x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %0 = transform.structured.pack_greedily %matmul matmul_packed_sizes = [2, 0, 3]
        matmul_padded_sizes_next_multiple_of = [0, 5, 0] matmul_inner_dims_order = [1, 2, 0] : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @lowered
// CHECK: linalg.transpose ins(%x{{.*}} permutation = [1, 2, 0]
// CHECK: tensor.collapse_shape {{.*}} into tensor<8x?xf32>
// CHECK: tensor.extract_slice
// CHECK: linalg.copy {{.*}} outs(%d
!op = !transform.any_op
func.func @lowered(%x: tensor<?x2x4xf32>, %d: tensor<7x?xf32>) -> tensor<7x?xf32> {
  %y = linalg.unpack %x outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<?x2x4xf32> -> tensor<7x?xf32>
  return %y : tensor<7x?xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %root : (!op) -> !transform.op<"linalg.unpack">
    transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">)
        -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}

// -----

// CHECK-LABEL: @one_tile
// CHECK-NEXT: tensor.extract_slice %x[0, 0, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<1x1x4x2xf32> to tensor<3x2xf32>
// CHECK-NEXT: return
!op = !transform.any_op
func.func @one_tile(%x: tensor<1x1x4x2xf32>, %d: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %y = linalg.unpack %x inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %d : tensor<1x1x4x2xf32> -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %root : (!op) -> !transform.op<"linalg.unpack">
    transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">)
        -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}

// -----

// An unpack undoes a pack. A pack does not undo an unpack that has dropped elements.
// CHECK-LABEL: @round_trips
// CHECK-NEXT: linalg.unpack %x
// CHECK-NEXT: linalg.pack
// CHECK-NEXT: return
!op = !transform.any_op
func.func @round_trips(%x: tensor<2x4xf32>, %d: tensor<7xf32>, %v: f32) -> tensor<2x4xf32> {
  %0 = linalg.unpack %x inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<2x4xf32> -> tensor<7xf32>
  %1 = linalg.pack %0 padding_value(%v : f32) inner_dims_pos = [0] inner_tiles = [4] into %x : tensor<7xf32> -> tensor<2x4xf32>
  %2 = linalg.unpack %1 inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<2x4xf32> -> tensor<7xf32>
  %y = linalg.pack %2 padding_value(%v : f32) inner_dims_pos = [0] inner_tiles = [4] into %x : tensor<7xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.canonicalization
    } : !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @neighbours
// CHECK-NOT:  tensor.pad
// CHECK:      linalg.pack %x padding_value(%v : f32)
// CHECK:      linalg.unpack {{.*}} -> tensor<6xf32>
// CHECK-NEXT: return
!op = !transform.any_op
func.func @neighbours(%x: tensor<7xf32>, %d: tensor<2x4xf32>, %e: tensor<8xf32>, %v: f32) -> tensor<6xf32> {
  %0 = tensor.pad %x low[0] high[1] {
  ^bb0(%i: index):
    tensor.yield %v : f32
  } : tensor<7xf32> to tensor<8xf32>
  %1 = linalg.pack %0 inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<8xf32> -> tensor<2x4xf32>
  %2 = linalg.unpack %1 inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<2x4xf32> -> tensor<8xf32>
  %y = tensor.extract_slice %2[0] [6] [1] : tensor<8xf32> to tensor<6xf32>
  return %y : tensor<6xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.tensor.fold_into_pack_and_unpack
    } : !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @nothing
// CHECK-NEXT: return %d
!op = !transform.any_op
func.func @nothing(%d: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %y = linalg.pack %e inner_dims_pos = [0] inner_tiles = [4] into %d : tensor<8xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.linalg.fold_pack_unpack_into_empty
    } : !op
    transform.yield
  }
}

// -----

// The loop carries the padded accumulator.
// CHECK-LABEL: @accumulator
// CHECK:      scf.for
// CHECK:        %[[PADDED:.*]] = tensor.pad
// CHECK:        %[[SUM:.*]] = scf.for {{.*}} iter_args(%[[C:.*]] = %[[PADDED]]) -> (tensor<4x8xf32>)
// CHECK:          %[[NEXT:.*]] = linalg.matmul {{.*}} outs(%[[C]] :
// CHECK-NEXT:     scf.yield %[[NEXT]]
// CHECK:        tensor.extract_slice %[[SUM]]
!op = !transform.any_op
func.func @accumulator(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %matmul tile_sizes [4, 0, 4] : (!op) -> (!op, !op, !op)
    %padded, %pads, %copies = transform.structured.pad %tile {padding_dimensions = [0, 1, 2], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[2] : (!op) -> !op
    %0 = transform.structured.hoist_pad %pad by 1 loops : (!op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @nest
// CHECK: scf.for {{.*}} -> (tensor<4x6x4xf32>)
// CHECK:   tensor.pad
// CHECK:   linalg.transpose
// CHECK: scf.for {{.*}} -> (tensor<13x8xf32>)
// CHECK:   tensor.pad
!op = !transform.any_op
func.func @nest(%a: tensor<13x6xf32>, %b: tensor<6x8xf32>, %c: tensor<13x8xf32>) -> tensor<13x8xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<13x6xf32>, tensor<6x8xf32>) outs(%c : tensor<13x8xf32>) -> tensor<13x8xf32>
  return %y : tensor<13x8xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:1 = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    %padded, %pads, %copies = transform.structured.pad %tile {padding_dimensions = [0, 1, 2], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[0] : (!op) -> !op
    %0 = transform.structured.hoist_pad.build_packing_loop_nest %pad above %loop, transpose by [1, 0] : (!op, !op) -> !op
    transform.yield
  }
}

// -----

// CHECK-LABEL: @promoted
// CHECK:      %[[LOCAL:.*]] = memref.alloc() {alignment = 32 : i64} : memref<4xf32>
// CHECK-NEXT: %[[PART:.*]] = memref.subview %[[LOCAL]]
// CHECK-NEXT: linalg.copy ins(%[[VIEW:.*]] : {{.*}} outs(%[[PART]] :
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[PART]] :
// CHECK-NEXT: linalg.copy ins(%[[PART]] : {{.*}} outs(%[[VIEW]] :
// CHECK-NEXT: memref.dealloc %[[LOCAL]]
!op = !transform.any_op
func.func @promoted(%m: memref<13xf32>, %v: f32) {
  linalg.fill ins(%v : f32) outs(%m : memref<13xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %fill tile_sizes [4] : (!op) -> (!op, !op)
    %0 = transform.structured.promote %tile {alignment = 32} : (!op) -> !op
    transform.yield
  }
}

// -----

// Both bounds are multiples of the step, so each tile is whole. The other minimum decides something.
// CHECK-LABEL: @whole_tiles
// CHECK:      scf.for
// CHECK:        %[[EIGHT:.*]] = arith.constant 8 : index
// CHECK-NEXT:   affine.min
// CHECK-NEXT:   arith.addi %[[EIGHT]]
!op = !transform.any_op
func.func @whole_tiles(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %end = affine.apply affine_map<()[n] -> (n ceildiv 8 * 8)>()[%n]
  %y = scf.for %i = %c0 to %end step %c8 iter_args(%sum = %c0) -> index {
    %a = affine.min affine_map<(i)[n] -> (n - i, 8)>(%i)[%end]
    %b = affine.min affine_map<(i)[n] -> (n - i, 8)>(%i)[%n]
    %c = arith.addi %a, %b : index
    scf.yield %c : index
  }
  return %y : index
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %mins = transform.structured.match ops{["affine.min"]} in %root : (!op) -> !op
    transform.affine.simplify_min_max_affine_ops %mins : !op
    transform.yield
  }
}
