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
