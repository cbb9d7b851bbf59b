// The loop carries a number, so it runs in order.
func.func @entry(%a: tensor<40000xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = arith.constant 40000 : index
  %zero = arith.constant 0.0 : f64
  %total = scf.for %i = %c0 to %end step %c1 iter_args(%sum = %zero) -> f64 {
    %term = tensor.extract %a[%i] : tensor<40000xf64>
    %next = arith.addf %sum, %term : f64
    scf.yield %next : f64
  }
  return %total : f64
}
