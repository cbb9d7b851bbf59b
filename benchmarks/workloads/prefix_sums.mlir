// Each element of a carried tensor depends on the one before it.
func.func @entry(%a: tensor<40000xf64>) -> tensor<40000xf64> {
  %c1 = arith.constant 1 : index
  %end = arith.constant 40000 : index
  %sums = scf.for %i = %c1 to %end step %c1 iter_args(%t = %a) -> tensor<40000xf64> {
    %previous = arith.subi %i, %c1 : index
    %sum = tensor.extract %t[%previous] : tensor<40000xf64>
    %term = tensor.extract %t[%i] : tensor<40000xf64>
    %new = arith.addf %sum, %term : f64
    %next = tensor.insert %new into %t[%i] : tensor<40000xf64>
    scf.yield %next : tensor<40000xf64>
  }
  return %sums : tensor<40000xf64>
}
