// RUN: INVALID

func.func @f() {
  // expected-error @below {{out of range for type}}
  %0 = arith.constant dense<0x12345> : tensor<f16>
  return
}

// -----

// expected-error @below {{custom op 'vector.scan' is unknown}}
vector.scan

// -----

// expected-error @below {{uses a value that is defined inside it}}
scf.forall (%i) in (%i) {}

// -----

func.func @block_defined_twice() {
  cf.br ^next
^next:
  cf.br ^next
// expected-error @below {{redefinition of block '^next'}}
^next:
  return
}

// -----

// expected-error @below {{cannot hold escaped characters}}
"some.op\0A"() : () -> ()
