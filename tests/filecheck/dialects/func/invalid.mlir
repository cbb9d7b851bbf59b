// RUN: INVALID

func.func @f() {
  // expected-error @below {{reference to undefined function 'missing'}}
  %0 = func.constant @missing : () -> ()
  return
}

// -----

// expected-error @below {{an attribute dictionary for each argument}}
"func.func"() <{sym_name = "f", function_type = (i32) -> (), arg_attrs = []}> ({}) : () -> ()

// -----

// expected-error @below {{visibility expected to be one of}}
"func.func"() <{sym_name = "f", function_type = () -> (), sym_visibility = "secret"}> ({}) : () -> ()

// -----

// The verifier of the return trips over its parent.
// expected-error @below {{'function_type' expected}}
"func.func"() <{sym_name = "f"}> ({
  "func.return"() : () -> ()
}) : () -> ()
