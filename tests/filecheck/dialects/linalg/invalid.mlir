// RUN: xdsl-ext opt %s --split-input-file --verify-diagnostics

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{expects 2 input(s) and 1 output, got 1 and 1}}
  linalg.add ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%b: memref<4x4xi1>) {
  // expected-error @below {{unsupported operation: sub on 'i1', 'i1'}}
  linalg.sub ins(%b, %b : memref<4x4xi1>, memref<4x4xi1>) outs(%b : memref<4x4xi1>)
  return
}

// -----

func.func @f(%h: memref<4x4xf16>, %m: memref<4x4xf32>) {
  // expected-error @below {{unsupported operation: add on 'f16', 'f32'}}
  linalg.add ins(%h, %m : memref<4x4xf16>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%i: memref<4x4xi32>) {
  // expected-error @below {{unsupported operation: exp on 'i32'}}
  linalg.exp ins(%i : memref<4x4xi32>) outs(%i : memref<4x4xi32>)
  return
}

// -----

func.func @f(%i: memref<4x4xi32>, %m: memref<4x4xf32>) {
  // expected-error @below {{unsupported operation: select on 'i32', 'f32', 'f32'}}
  linalg.select ins(%i, %m, %m : memref<4x4xi32>, memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%g: memref<4x4xbf16>, %h: memref<4x4xf16>) {
  // expected-error @below {{could not cast operand of type 'bf16' to 'f16'}}
  linalg.copy ins(%g : memref<4x4xbf16>) outs(%h : memref<4x4xf16>)
  return
}

// -----

func.func @f(%h: memref<4x4xf16>, %m: memref<4x4xf32>) {
  // expected-error @below {{type of yield operand 1 ('f16') doesn't match}}
  linalg.exp ins(%h : memref<4x4xf16>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%x: f64, %m: memref<4x4xf32>) {
  // expected-error @below {{expected fill value type ('f64') to match output element type ('f32')}}
  linalg.fill ins(%x : f64) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%t: tensor<4x4xf32>) {
  // expected-error @below {{expected the number of tensor results (0) to be equal to the number of output tensors (1)}}
  linalg.exp ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>)
  return
}

// -----

func.func @f(%t: tensor<4x4xf32>) {
  // expected-error @below {{expected type of operand #1 ('tensor<4x4xf32>') to match type of corresponding result}}
  %0 = linalg.exp ins(%t : tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x5xf32>
  return
}

// -----

func.func @f(%t: tensor<4x4xf32>, %m: memref<4x4xf32>) {
  // expected-error @below {{expected to have pure tensor or buffer semantics}}
  linalg.exp ins(%t : tensor<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%r: memref<*xf32>, %m: memref<4xf32>) {
  // expected-error @below {{expected ranked operands}}
  linalg.pooling_nwc_sum ins(%m, %r : memref<4xf32>, memref<*xf32>) outs(%m : memref<4xf32>)
  return
}

// -----

func.func @f(%u: tensor<4x5xf32>, %t: tensor<4x4xf32>) {
  // expected-error @below {{operand #1 has shape's dimension #0 to be 5, but found 4}}
  %0 = linalg.matmul ins(%u, %t : tensor<4x5xf32>, tensor<4x4xf32>) outs(%t : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{expected 3 indexing maps, got 1}}
  linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>] ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{Unexpected dim expression in map result}}
  linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>] ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%n: memref<4xf32>, %m: memref<4x4xf32>) {
  // expected-error @below {{Invalid broadcast requested}}
  linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>] ins(%n, %m : memref<4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%c: memref<4x4x4xf32>) {
  // expected-error @below {{Invalid batch dimension expression}}
  linalg.batch_matmul indexing_maps = [affine_map<(b, i, j, k) -> (i, b, k)>, affine_map<(b, i, j, k) -> (b, k, j)>, affine_map<(b, i, j, k) -> (b, i, j)>] ins(%c, %c : memref<4x4x4xf32>, memref<4x4x4xf32>) outs(%c : memref<4x4x4xf32>)
  return
}

// -----

func.func @f(%c: memref<4x4x4xf32>) {
  // expected-error @below {{Invalid output map result dimension}}
  linalg.batch_matmul indexing_maps = [affine_map<(b, i, j, k) -> (b, i, k)>, affine_map<(b, i, j, k) -> (b, k, j)>, affine_map<(b, i, j, k) -> (b, j, i)>] ins(%c, %c : memref<4x4x4xf32>, memref<4x4x4xf32>) outs(%c : memref<4x4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{indexing_maps}}
  linalg.contract ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{not a projected permutation}}
  linalg.contract indexing_maps = [affine_map<(i, j, k) -> (k, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>] ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{dim at index 2 is neither a contracting dim nor of parallel iteration type}}
  linalg.contract indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (i, j)>, affine_map<(i, j, k) -> (i, j)>] ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{do not specify a contracting dimension}}
  linalg.contract indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{expected ElementwiseKind attribute}}
  linalg.elementwise kind=1 ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{expects 2 input(s)}}
  linalg.elementwise kind=#linalg.elementwise_kind<add> ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%d: memref<?x?x?xf32>) {
  // expected-error @below {{attribute 'strides' failed to satisfy constraint}}
  linalg.conv_1d_nwc_wcf {strides = dense<1> : tensor<2xi64>} ins(%d, %d : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%d : memref<?x?x?xf32>)
  return
}

// -----

func.func @f(%d: memref<?x?x?xf32>) {
  // expected-error @below {{expected 'dilations' to be positive}}
  linalg.conv_1d_nwc_wcf {dilations = dense<0> : tensor<1xi64>} ins(%d, %d : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%d : memref<?x?x?xf32>)
  return
}

// -----

func.func @f(%d: memref<?x?x?xf32>) {
  // expected-error @below {{unexpected index map in 'linalg.memoized_indexing_maps'}}
  linalg.conv_1d_nwc_wcf {linalg.memoized_indexing_maps = []} ins(%d, %d : memref<?x?x?xf32>, memref<?x?x?xf32>) outs(%d : memref<?x?x?xf32>)
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  // expected-error @below {{to be greater than or equal to 7, but found 4}}
  linalg.conv_1d ins(%n, %n : memref<4xf32>, memref<4xf32>) outs(%n : memref<4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{permutation is not valid}}
  linalg.transpose ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>) permutation = [0, 2]
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{expected 1 input and 1 output}}
  linalg.transpose outs(%m : memref<4x4xf32>) permutation = [1, 0]
  return
}

// -----

func.func @f(%s: memref<f32>, %m: memref<4x4xf32>) {
  // expected-error @below {{dimensions should not contain duplicates}}
  linalg.broadcast ins(%s : memref<f32>) outs(%m : memref<4x4xf32>) dimensions = [0, 0]
  return
}

// -----

func.func @f(%n: memref<4xf32>, %m: memref<4x4xf32>) {
  // expected-error @below {{integer value too large}}
  linalg.broadcast ins(%n : memref<4xf32>) outs(%m : memref<4x4xf32>) dimensions = [99999999999999999999]
  return
}

// -----

func.func @f(%m: memref<4x4xf32>, %s: memref<f32>) {
  // expected-error @below {{should be in increasing order}}
  linalg.reduce { arith.addf } ins(%m : memref<4x4xf32>) outs(%s : memref<f32>) dimensions = [1, 0]
  return
}

// -----

func.func @f(%m: memref<4x4xf32>, %n: memref<4xf32>) {
  // expected-error @below {{should be in the range [0, 1]}}
  linalg.reduce { arith.addf } ins(%m : memref<4x4xf32>) outs(%n : memref<4xf32>) dimensions = [2]
  return
}

// -----

func.func @f(%m: memref<4x4xf32>, %n: memref<4xf32>) {
  // expected-error @below {{expected one output for each input}}
  linalg.reduce { arith.addf } ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%n : memref<4xf32>) dimensions = [1]
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{custom op 'arith.nothing' is unknown}}
  linalg.map { arith.nothing } ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{'arith.addi' op}}
  linalg.map { arith.addi } ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%n: memref<4xf32>, %m: memref<4x4xf32>) {
  // expected-error @below {{to match shape of output}}
  linalg.map { math.exp } ins(%n : memref<4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{to match the arity of mapper, but got: 2 and 1}}
  linalg.map ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>) (%e: f32) {
    linalg.yield %e : f32
  }
  return
}

// -----

func.func @f(%m: memref<4x4xf32>) {
  // expected-error @below {{incorrect dimension specified}}
  linalg.softmax dimension(2) ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%n: memref<4xf32>, %m: memref<4x4xf32>) {
  // expected-error @below {{incompatible output shape}}
  linalg.softmax dimension(0) ins(%n : memref<4xf32>) outs(%m : memref<4x4xf32>)
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  // expected-error @below {{unexpected iterator_type ("random")}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["random"]} outs(%n : memref<4xf32>) {}
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  // expected-error @below {{expected 'iterator_types' array attribute}}
  linalg.generic {} outs(%n : memref<4xf32>) {}
  return
}

// -----

func.func @f(%w: vector<4xf32>) {
  // expected-error @below {{expected that operand #0 is a tensor or a memref}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%w : vector<4xf32>) {
  ^bb0(%e: f32):
    linalg.yield %e : f32
  }
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  // expected-error @below {{expects regions to end with 'linalg.yield'}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%n : memref<4xf32>) {
  ^bb0(%e: f32):
    "test.termop"() : () -> ()
  }
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%n : memref<4xf32>) {
  ^bb0(%e: f32):
    // expected-error @below {{expected number of yield values (0) to match}}
    linalg.yield
  }
  return
}

// -----

func.func @f(%n: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%n : memref<4xf32>) {
  ^bb0(%e: f32):
    // expected-error @below {{expected dim (1) to be lower than the number of loops (1)}}
    %0 = linalg.index 1 : index
    linalg.yield %e : f32
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{parent op with LinalgOp interface}}
  %0 = linalg.index 0 : index
  return
}

// -----

func.func @f() {
  "test.op"() ({
    // expected-error @below {{expected parent op with LinalgOp interface}}
    linalg.yield
  }) : () -> ()
  return
}
