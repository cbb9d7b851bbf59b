// Gathers and scatters, one of them from a slice of its own destination.
func.func @entry(%a: tensor<4x3xi32>, %b: tensor<?x3xi32>) -> (tensor<2x3xi32>, tensor<4x2x1x1xi32>, tensor<4x3xi32>, tensor<?x3xi32>) {
  %i = arith.constant dense<[[3], [1]]> : tensor<2x1xindex>
  %j = arith.constant dense<[[[3,0], [1,2]],[[0,0], [1,1]],[[2,0], [1,2]],[[3,2], [0,2]]]> : tensor<4x2x2xi32>
  %g = tensor.gather %a[%i] gather_dims([0]) : (tensor<4x3xi32>, tensor<2x1xindex>) -> tensor<2x3xi32>
  %h = tensor.gather %a[%j] gather_dims([0, 1]) : (tensor<4x3xi32>, tensor<4x2x2xi32>) -> tensor<4x2x1x1xi32>
  %n = arith.addi %a, %a : tensor<4x3xi32>
  %sl = tensor.extract_slice %n[0,0][2,3][1,1] : tensor<4x3xi32> to tensor<2x3xi32>
  %s = tensor.scatter %sl into %n[%i] scatter_dims([0]) unique : (tensor<2x3xi32>, tensor<4x3xi32>, tensor<2x1xindex>) -> tensor<4x3xi32>
  %t = tensor.scatter %g into %b[%i] scatter_dims([0]) unique : (tensor<2x3xi32>, tensor<?x3xi32>, tensor<2x1xindex>) -> tensor<?x3xi32>
  return %g, %h, %s, %t : tensor<2x3xi32>, tensor<4x2x1x1xi32>, tensor<4x3xi32>, tensor<?x3xi32>
}

// -----

// Unranked tensors, through calls.
func.func private @id(%a: tensor<*xi32>) -> tensor<*xi32> { return %a : tensor<*xi32> }
func.func @pub(%a: tensor<*xi32>) -> tensor<*xi32> { return %a : tensor<*xi32> }
func.func @entry(%a: tensor<4x3xi32>) -> (tensor<?x3xi32>, index, index, tensor<?xindex>, tensor<*xi32>, tensor<2xindex>) {
  %c1 = arith.constant 1 : index
  %s = tensor.extract_slice %a[0,0][2,3][2,1] : tensor<4x3xi32> to tensor<2x3xi32>
  %u = tensor.cast %s : tensor<2x3xi32> to tensor<*xi32>
  %v = func.call @id(%u) : (tensor<*xi32>) -> tensor<*xi32>
  %w = func.call @pub(%v) : (tensor<*xi32>) -> tensor<*xi32>
  %r = tensor.cast %w : tensor<*xi32> to tensor<?x3xi32>
  %k = tensor.rank %w : tensor<*xi32>
  %d = tensor.dim %w, %c1 : tensor<*xi32>
  %sh = shape.shape_of %w : tensor<*xi32> -> tensor<?xindex>
  %sh2 = shape.shape_of %a : tensor<4x3xi32> -> tensor<?xindex>
  %x = shape.to_extent_tensor %sh2 : tensor<?xindex> -> tensor<2xindex>
  return %r, %k, %d, %sh, %u, %x : tensor<?x3xi32>, index, index, tensor<?xindex>, tensor<*xi32>, tensor<2xindex>
}

// -----

// Reshapes and ops on numbers.
func.func @entry(%a: tensor<4x3xi32>, %f: tensor<4xf32>) -> (tensor<?x?xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi1>, tensor<4xf32>, tensor<4xf32>, tensor<index>) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %s = tensor.extract_slice %a[0,0][2,3][2,1] : tensor<4x3xi32> to tensor<2x3xi32>
  %sh = tensor.from_elements %c3, %c2 : tensor<2xindex>
  %z = tensor.from_elements %c3 : tensor<index>
  %r = tensor.reshape %s(%sh) : (tensor<2x3xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  %b = tensor.bitcast %f : tensor<4xf32> to tensor<4xi32>
  %p, %o = arith.addui_extended %b, %b : tensor<4xi32>, tensor<4xi1>
  %e = math.exp %f : tensor<4xf32>
  %c = arith.cmpf olt, %e, %f : tensor<4xf32>
  %q = arith.select %c, %e, %f : tensor<4xi1>, tensor<4xf32>
  %m = linalg.softmax dimension(0) ins(%e : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  return %r, %b, %p, %o, %q, %m, %z : tensor<?x?xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi1>, tensor<4xf32>, tensor<4xf32>, tensor<index>
}

// -----

// A load keeps its value when the global is stored to.
ml_program.global private mutable @state(dense<1> : tensor<4xi32>) : tensor<4xi32>
ml_program.global private @fixed(dense<[1,2,3,4]> : tensor<4xi32>) : tensor<?xi32>
ml_program.global private mutable @n(3 : i32) : i32
func.func @entry(%a: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>, tensor<?xi32>) {
  %old = ml_program.global_load @state : tensor<4xi32>
  %k = ml_program.global_load_const @fixed : tensor<?xi32>
  %n = arith.addi %old, %a : tensor<4xi32>
  ml_program.global_store @state = %n : tensor<4xi32>
  %new = ml_program.global_load @state : tensor<4xi32>
  ml_program.global_store @state = %a : tensor<4xi32>
  return %old, %new, %k : tensor<4xi32>, tensor<4xi32>, tensor<?xi32>
}

// -----

// A tensor does not follow the memref that it came from, nor the other way round.
func.func @entry(%a: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, i32, tensor<4xi32>, memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %k = arith.constant 77 : i32
  %m = bufferization.to_buffer %a : tensor<4xi32> to memref<4xi32>
  %t0 = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
  memref.store %k, %m[%c0] : memref<4xi32>
  %t1 = bufferization.to_tensor %m restrict writable : memref<4xi32> to tensor<4xi32>
  %t2 = arith.addi %t1, %t0 : tensor<4xi32>
  bufferization.materialize_in_destination %t2 in writable %m : (tensor<4xi32>, memref<4xi32>) -> ()
  %x = memref.load %m[%c0] : memref<4xi32>
  %cp = bufferization.alloc_tensor() copy(%t2) : tensor<4xi32>
  %mat = bufferization.materialize_in_destination %a in %cp : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %ro = bufferization.to_buffer %t2 read_only : tensor<4xi32> to memref<4xi32>
  bufferization.dealloc_tensor %cp : tensor<4xi32>
  return %t0, %t2, %mat, %x, %a, %ro : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, i32, tensor<4xi32>, memref<4xi32>
}

// -----

// Recursion and functions as values.
func.func private @even(%t: tensor<4xi32>, %n: index) -> (tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.cmpi eq, %n, %c0 : index
  %r:2 = scf.if %z -> (tensor<4xi32>, tensor<4xi32>) { scf.yield %t, %t : tensor<4xi32>, tensor<4xi32> } else {
    %m = arith.subi %n, %c1 : index
    %v = arith.index_cast %n : index to i32
    %u = tensor.insert %v into %t[%m] : tensor<4xi32>
    %a:2 = func.call @even(%u, %m) : (tensor<4xi32>, index) -> (tensor<4xi32>, tensor<4xi32>)
    %s = arith.addi %a#0, %u : tensor<4xi32>
    scf.yield %s, %a#1 : tensor<4xi32>, tensor<4xi32>
  }
  return %r#0, %r#1 : tensor<4xi32>, tensor<4xi32>
}
func.func private @twice(%t: tensor<4xi32>) -> tensor<4xi32> {
  %r = linalg.add ins(%t, %t : tensor<4xi32>, tensor<4xi32>) outs(%t : tensor<4xi32>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}
func.func private @apply(%f: (tensor<4xi32>) -> tensor<4xi32>, %t: tensor<4xi32>) -> tensor<4xi32> {
  %r = func.call_indirect %f(%t) : (tensor<4xi32>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}
func.func @entry(%a: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>) {
  %c3 = arith.constant 3 : index
  %r:2 = func.call @even(%a, %c3) : (tensor<4xi32>, index) -> (tensor<4xi32>, tensor<4xi32>)
  %f = func.constant @twice : (tensor<4xi32>) -> tensor<4xi32>
  %x = func.call @apply(%f, %r#0) : ((tensor<4xi32>) -> tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %y = func.call @twice(%x) : (tensor<4xi32>) -> tensor<4xi32>
  return %r#0, %x, %y : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>
}

// -----

// A loop that changes the shapes of its tensors.
func.func @entry(%a: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %k = arith.constant 7 : i32
  %r:3 = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %a, %y = %a, %z = %a) -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {
    %n = tensor.dim %y, %c0 : tensor<?xi32>
    %m = arith.subi %n, %c1 : index
    %g = tensor.concat dim(0) %x, %y : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    %s = tensor.extract_slice %y[1][%m][1] : tensor<?xi32> to tensor<?xi32>
    %p = tensor.pad %z low[%i] high[1] { ^bb0(%j: index):
      %v = arith.index_cast %j : index to i32
      tensor.yield %v : i32 } : tensor<?xi32> to tensor<?xi32>
    scf.yield %g, %s, %p : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
  }
  return %r#0, %r#1, %r#2 : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
}

// -----

// No elements, a negative stride and a block that nothing reaches.
func.func @entry(%a: tensor<4xi32>, %e: tensor<0x3xi32>, %o: tensor<3xi32>) -> (tensor<4xi32>, tensor<0x3xi32>, tensor<3xi32>, tensor<0xi32>, tensor<4xi32>) {
  %n = arith.addi %a, %a : tensor<4xi32>
  %rev = tensor.extract_slice %n[3][4][-1] : tensor<4xi32> to tensor<4xi32>
  %r = linalg.add ins(%rev, %a : tensor<4xi32>, tensor<4xi32>) outs(%n : tensor<4xi32>) -> tensor<4xi32>
  %k = arith.constant 7 : i32
  %last = linalg.generic {indexing_maps = [affine_map<(i,j)->(i,j)>, affine_map<(i,j)->(j)>], iterator_types=["reduction","parallel"]} ins(%e : tensor<0x3xi32>) outs(%o : tensor<3xi32>) { ^bb0(%x: i32, %y: i32): linalg.yield %x : i32 } -> tensor<3xi32>
  %flat = tensor.collapse_shape %e [[0,1]] : tensor<0x3xi32> into tensor<0xi32>
  %cat = tensor.concat dim(0) %a, %flat : (tensor<4xi32>, tensor<0xi32>) -> tensor<4xi32>
  return %r, %e, %last, %flat, %cat : tensor<4xi32>, tensor<0x3xi32>, tensor<3xi32>, tensor<0xi32>, tensor<4xi32>
^dead(%d: tensor<4xi32>):
  %q = arith.addi %d, %n : tensor<4xi32>
  cf.br ^dead(%q : tensor<4xi32>)
}

// -----

// Tensors in the bodies of other ops, and in another memory space.
func.func @entry(%a: tensor<4xi32>) -> (i32, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, vector<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %z = arith.constant 0 : i32
  %n = arith.addi %a, %a : tensor<4xi32>
  %s = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init(%z) -> i32 {
    %u = tensor.insert %z into %n[%i] : tensor<4xi32>
    %v = tensor.extract %u[%c1] : tensor<4xi32>
    scf.reduce(%v : i32) { ^bb0(%x: i32, %y: i32):
      %w = arith.addi %x, %y : i32
      scf.reduce.return %w : i32 }
  }
  %g = tensor.generate { ^bb0(%i: index):
    %u = tensor.insert %s into %n[%i] : tensor<4xi32>
    %w = arith.addi %u, %u : tensor<4xi32>
    %v = tensor.extract %w[%c1] : tensor<4xi32>
    tensor.yield %v : i32 } : tensor<4xi32>
  %h = linalg.map ins(%a : tensor<4xi32>) outs(%n : tensor<4xi32>) (%x: i32, %o: i32) {
    %v = tensor.extract %n[%c0] : tensor<4xi32>
    %w = arith.addi %v, %x : i32
    linalg.yield %w : i32 }
  %sp = bufferization.alloc_tensor() {memory_space = 1 : i64} : tensor<4xi32>
  %f = linalg.fill ins(%s : i32) outs(%sp : tensor<4xi32>) -> tensor<4xi32>
  %al = memref.alloca_scope -> (tensor<4xi32>) {
    %u = tensor.insert %z into %f[%c1] : tensor<4xi32>
    memref.alloca_scope.return %u : tensor<4xi32>
  }
  %idx = arith.constant dense<[3,1,0,2]> : vector<4xindex>
  %m = arith.constant dense<true> : vector<4xi1>
  %pt = arith.constant dense<0> : vector<4xi32>
  %ga = vector.gather %h[%c0][%idx], %m, %pt : tensor<4xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  return %s, %g, %h, %al, %ga : i32, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, vector<4xi32>
}

// -----

// A bitcast of integers that have a sign.
func.func @entry(%a: tensor<4xi32>) -> tensor<4xi32> {
  %u = tensor.bitcast %a : tensor<4xi32> to tensor<4xui32>
  %s = tensor.bitcast %u : tensor<4xui32> to tensor<4xi32>
  return %s : tensor<4xi32>
}

// -----

// Two outputs start from one tensor, and the inserts swap their sources.
func.func @entry(%a: tensor<4x4xi32>) -> (tensor<4x4xi32>, tensor<4x4xi32>) {
  %n = arith.addi %a, %a : tensor<4x4xi32>
  %r:2 = scf.forall (%i) in (2) shared_outs(%x = %n, %y = %n) -> (tensor<4x4xi32>, tensor<4x4xi32>) {
    %o = affine.apply affine_map<(i) -> (2 * i)>(%i)
    %p = affine.apply affine_map<(i) -> (2 * i + 1)>(%i)
    %x0 = tensor.extract_slice %x[%o,0][1,4][1,1] : tensor<4x4xi32> to tensor<4xi32>
    %x1 = tensor.extract_slice %x[%p,0][1,4][1,1] : tensor<4x4xi32> to tensor<4xi32>
    %y0 = tensor.extract_slice %y[%o,0][2,4][1,1] : tensor<4x4xi32> to tensor<2x4xi32>
    %t = tensor.extract_slice %y0[0,0][1,4][1,1] : tensor<2x4xi32> to tensor<4xi32>
    %s = linalg.mul ins(%t, %x1 : tensor<4xi32>, tensor<4xi32>) outs(%x0 : tensor<4xi32>) -> tensor<4xi32>
    %y1 = tensor.insert_slice %x0 into %y0[1,0][1,4][1,1] : tensor<4xi32> into tensor<2x4xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %x1 into %x[%o,0][1,4][1,1] : tensor<4xi32> into tensor<4x4xi32>
      tensor.parallel_insert_slice %s into %x[%p,0][1,4][1,1] : tensor<4xi32> into tensor<4x4xi32>
      tensor.parallel_insert_slice %y1 into %y[%o,0][2,4][1,1] : tensor<2x4xi32> into tensor<4x4xi32>
    }
  }
  return %r#0, %r#1 : tensor<4x4xi32>, tensor<4x4xi32>
}

// -----

// Slices that overlap, though their offsets in two shapes say otherwise.
func.func @entry(%a: tensor<4x4xi32>) -> (tensor<4x4xi32>, tensor<2x2xi32>) {
  %k = arith.constant 9 : i32
  %n = arith.addi %a, %a : tensor<4x4xi32>
  %f = tensor.collapse_shape %n [[0,1]] : tensor<4x4xi32> into tensor<16xi32>
  %g = tensor.expand_shape %f [[0,1]] output_shape [2,8] : tensor<16xi32> into tensor<2x8xi32>
  %s = tensor.extract_slice %g[0,4][2,2][1,1] : tensor<2x8xi32> to tensor<2x2xi32>
  %u = tensor.extract_slice %g[0,0][2,2][1,1] : tensor<2x8xi32> to tensor<2x2xi32>
  %m = tensor.insert_slice %u into %n[0,0][2,2][1,1] : tensor<2x2xi32> into tensor<4x4xi32>
  return %m, %s : tensor<4x4xi32>, tensor<2x2xi32>
}

// -----

// A row is inserted as a column.
func.func @entry(%a: tensor<4x4xi32>) -> (tensor<4x4xi32>, tensor<4x4xi32>) {
  %n = arith.addi %a, %a : tensor<4x4xi32>
  %row = tensor.extract_slice %n[0,0][1,4][1,1] : tensor<4x4xi32> to tensor<4xi32>
  %m = tensor.insert_slice %row into %n[0,0][4,1][1,1] : tensor<4xi32> into tensor<4x4xi32>
  %q = arith.addi %m, %a : tensor<4x4xi32>
  %c = tensor.extract_slice %q[0,1][4,1][1,1] : tensor<4x4xi32> to tensor<4xi32>
  %e = tensor.expand_shape %c [[0,1]] output_shape [1,4] : tensor<4xi32> into tensor<1x4xi32>
  %h = tensor.extract_slice %e[0,1][1,2][1,1] : tensor<1x4xi32> to tensor<2xi32>
  %w = tensor.insert_slice %h into %q[0,2][1,2][1,1] : tensor<2xi32> into tensor<4x4xi32>
  return %m, %w : tensor<4x4xi32>, tensor<4x4xi32>
}

// -----

// Offsets that are equal only because they wrap.
func.func @entry(%a: tensor<8xi32>, %z: tensor<1xindex>) -> (tensor<8xi32>, tensor<2xi32>) {
  %k = arith.constant 9 : i32
  %c0 = arith.constant 0 : index
  %big = arith.constant 4611686018427387904 : index
  %i = tensor.extract %z[%c0] : tensor<1xindex>
  %c3 = arith.constant 3 : index
  %o = arith.remui %i, %c3 : index
  %o1 = arith.addi %o, %big : index
  %o2 = arith.addi %o1, %big : index
  %o3 = arith.addi %o2, %big : index
  %o4 = arith.addi %o3, %big : index
  %n = arith.addi %a, %a : tensor<8xi32>
  %s = tensor.extract_slice %n[%o][2][1] : tensor<8xi32> to tensor<2xi32>
  %m = tensor.insert %k into %n[%o4] : tensor<8xi32>
  return %m, %s : tensor<8xi32>, tensor<2xi32>
}

// -----

// A slice is carried into the next iteration, past a write to it.
func.func @entry(%a: tensor<8xi32>) -> (tensor<8xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %n = arith.addi %a, %a : tensor<8xi32>
  %s0 = tensor.extract_slice %n[0][2][1] : tensor<8xi32> to tensor<2xi32>
  %r:2 = scf.for %i = %c0 to %c6 step %c2 iter_args(%t = %n, %s = %s0) -> (tensor<8xi32>, tensor<2xi32>) {
    %j = arith.addi %i, %c2 : index
    %next = tensor.extract_slice %t[%j][2][1] : tensor<8xi32> to tensor<2xi32>
    %u = arith.muli %s, %s : tensor<2xi32>
    %m = tensor.insert_slice %u into %t[%j][2][1] : tensor<2xi32> into tensor<8xi32>
    scf.yield %m, %next : tensor<8xi32>, tensor<2xi32>
  }
  return %r#0, %r#1 : tensor<8xi32>, tensor<2xi32>
}

// -----

// Each trip through a block starts from the same tensor.
func.func @entry(%a: tensor<8xi32>) -> (tensor<8xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %k = arith.constant 9 : i32
  %n = arith.addi %a, %a : tensor<8xi32>
  cf.br ^h(%c0 : index)
^h(%i: index):
  %s = tensor.extract_slice %n[%i][2][1] : tensor<8xi32> to tensor<2xi32>
  %f = linalg.fill ins(%k : i32) outs(%s : tensor<2xi32>) -> tensor<2xi32>
  %m = tensor.insert_slice %f into %n[%i][2][1] : tensor<2xi32> into tensor<8xi32>
  %j = arith.addi %i, %c2 : index
  %c = arith.cmpi slt, %j, %c6 : index
  cf.cond_br %c, ^h(%j : index), ^x
^x:
  return %m : tensor<8xi32>
}

// -----

// Outputs that are written in part, and inputs that are read out of step.
func.func @entry(%a: tensor<4x4xi32>, %b: tensor<4xi32>) -> (tensor<4x4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>) {
  %d = linalg.generic {indexing_maps = [affine_map<(i)->(i)>, affine_map<(i)->(i,i)>], iterator_types=["parallel"]} ins(%b : tensor<4xi32>) outs(%a : tensor<4x4xi32>) { ^bb0(%x: i32, %y: i32): linalg.yield %x : i32 } -> tensor<4x4xi32>
  %n = arith.addi %b, %b : tensor<4xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(i,j)->(i)>, affine_map<(i,j)->(i,j)>, affine_map<(i,j)->(i)>], iterator_types=["parallel","reduction"]} ins(%n, %a : tensor<4xi32>, tensor<4x4xi32>) outs(%n : tensor<4xi32>) { ^bb0(%x: i32, %w: i32, %y: i32):
    %s = arith.addi %x, %y : i32
    linalg.yield %s : i32 } -> tensor<4xi32>
  %h = tensor.extract_slice %b[0][2][1] : tensor<4xi32> to tensor<2xi32>
  %e = linalg.generic {indexing_maps = [affine_map<(i)->(i)>, affine_map<(i)->(2*i)>], iterator_types=["parallel"]} ins(%h : tensor<2xi32>) outs(%b : tensor<4xi32>) { ^bb0(%x: i32, %y: i32): linalg.yield %x : i32 } -> tensor<4xi32>
  %p = arith.muli %b, %b : tensor<4xi32>
  %q = linalg.generic {indexing_maps = [affine_map<(i)->(3-i)>, affine_map<(i)->(i)>], iterator_types=["parallel"]} ins(%p : tensor<4xi32>) outs(%p : tensor<4xi32>) { ^bb0(%x: i32, %y: i32): linalg.yield %x : i32 } -> tensor<4xi32>
  return %d, %r, %e, %q : tensor<4x4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>
}

// -----

// A memref changes while tensors that came from it are live.
func.func private @poke(%m: memref<4xi32>, %t: tensor<4xi32>) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %k = arith.constant 99 : i32
  memref.store %k, %m[%c0] : memref<4xi32>
  return %t : tensor<4xi32>
}
func.func @entry(%a: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %k = arith.constant 5 : i32
  %m = memref.alloc() : memref<4xi32>
  bufferization.materialize_in_destination %a in writable %m : (tensor<4xi32>, memref<4xi32>) -> ()
  %t = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
  %u = func.call @poke(%m, %t) : (memref<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %v = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
  %s = tensor.extract_slice %v[0][2][1] : tensor<4xi32> to tensor<2xi32>
  %w = tensor.insert_slice %s into %v[0][2][1] : tensor<2xi32> into tensor<4xi32>
  %x = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
  %y = bufferization.materialize_in_destination %x in %x : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  memref.store %k, %m[%c1] : memref<4xi32>
  memref.dealloc %m : memref<4xi32>
  return %u, %w, %y : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>
}

// -----

// Memrefs from tensors, in a loop and freed by the program.
func.func @entry(%a: tensor<4xi32>, %c: i1) -> (tensor<4xi32>, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %k = arith.constant 5 : i32
  %n = arith.addi %a, %a : tensor<4xi32>
  %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %n) -> tensor<4xi32> {
    %u = arith.addi %t, %n : tensor<4xi32>
    %m = bufferization.to_buffer %u : tensor<4xi32> to memref<4xi32, strided<[?], offset: ?>>
    memref.store %k, %m[%i] : memref<4xi32, strided<[?], offset: ?>>
    %v = bufferization.to_tensor %m : memref<4xi32, strided<[?], offset: ?>> to tensor<4xi32>
    %w = scf.if %c -> tensor<4xi32> { scf.yield %v : tensor<4xi32> } else { scf.yield %v : tensor<4xi32> }
    %x = arith.muli %w, %t : tensor<4xi32>
    scf.yield %x : tensor<4xi32>
  }
  %m1 = bufferization.to_buffer %r : tensor<4xi32> to memref<4xi32>
  %m2 = bufferization.to_buffer %n : tensor<4xi32> to memref<4xi32>
  %e = memref.load %m1[%c1] : memref<4xi32>
  memref.store %e, %m2[%c1] : memref<4xi32>
  memref.dealloc %m2 : memref<4xi32>
  return %r, %e : tensor<4xi32>, i32
}

// -----

// Memrefs from tensors pass through other ops.
func.func @entry(%a: tensor<4xi32>, %c: i1) -> (i32) {
  %c1 = arith.constant 1 : index
  %n = arith.addi %a, %a : tensor<4xi32>
  %m1 = bufferization.to_buffer %a : tensor<4xi32> to memref<4xi32>
  %m2 = bufferization.to_buffer %n : tensor<4xi32> to memref<4xi32>
  %m = arith.select %c, %m1, %m2 : memref<4xi32>
  %p = scf.if %c -> memref<4xi32> { scf.yield %m : memref<4xi32> } else { scf.yield %m1 : memref<4xi32> }
  %e = memref.load %p[%c1] : memref<4xi32>
  return %e : i32
}
