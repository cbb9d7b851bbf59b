// RUN: xdsl-ext opt %s --allow-unregistered-dialect --split-input-file --verify-diagnostics \
// RUN:   -p 'one-shot-bufferize{bufferize-function-boundaries}'

func.func @unknown(%a: tensor<4xf32>) {
  // expected-error @below {{op was not bufferized: there is no rule for 'some.op' on tensors}}
  "some.op"(%a) : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @reduces_tensors(%a: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %r = scf.parallel (%i) = (%n) to (%n) step (%n) init(%a) -> tensor<4xf32> {
    // expected-error @below {{there is no rule for 'scf.reduce' on tensors}}
    scf.reduce(%a : tensor<4xf32>) {
    ^bb0(%x: tensor<4xf32>, %y: tensor<4xf32>):
      scf.reduce.return %x : tensor<4xf32>
    }
  }
  return %r : tensor<4xf32>
}

// -----

func.func @unranked(%a: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error @below {{cannot bufferize 'tensor.bitcast' on the unranked 'tensor<*xf32>'}}
  %r = tensor.bitcast %a : tensor<*xf32> to tensor<*xf32>
  return %r : tensor<*xf32>
}

// -----

// expected-error @below {{cannot bufferize a global of the dynamic shape}}
ml_program.global private mutable @grows : tensor<?xf32>

// -----

func.func @layout(%a: tensor<4xf32>) -> memref<4xf32, strided<[2]>> {
  // expected-error @below {{cannot bufferize 'bufferization.to_buffer' to the layout of}}
  %m = bufferization.to_buffer %a : tensor<4xf32> to memref<4xf32, strided<[2]>>
  return %m : memref<4xf32, strided<[2]>>
}

// -----

// expected-error @below {{it has tensors outside any 'func.func'}}
%e = tensor.empty() : tensor<4xf32>
