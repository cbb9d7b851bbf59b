// RUN: xdsl-ext opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @use_before_definition() {
  // expected-error @below {{operand #0 does not dominate this use}}
  %a = arith.addi %b, %b : i32
  // expected-note @below {{operand defined here}}
  %b = arith.constant 1 : i32
  return
}

// -----

func.func @own_result(%c: i1) {
  // expected-note @below {{operand defined here}}
  %r = scf.if %c -> (i1) {
    // expected-error @below {{operand #0 does not dominate this use}}
    scf.yield %r : i1
  } else {
    scf.yield %c : i1
  }
  return
}

// -----

func.func @one_branch_only(%c: i1) -> i32 {
  cf.cond_br %c, ^left, ^join
^left:
  %a = arith.constant 1 : i32 // expected-note {{operand defined here}}
  cf.br ^join
^join:
  return %a : i32 // expected-error {{operand #0 does not dominate this use}}
}

// -----

// The order in which blocks are written does not matter, nor does unreachable code.
func.func @dominator_written_last() -> i32 {
  cf.br ^first
^second:
  return %a : i32
^unreachable:
  return %a : i32
^first:
  %a = arith.constant 1 : i32
  cf.br ^second
}

// -----

// A module, and an op of which nothing is known, may hold a graph.
"demo.use"(%later) : (i32) -> ()
%later = "demo.graph"() ({
  %loop = "demo.delay"(%loop) : (i32) -> i32
}) : () -> i32

// -----

%outside = arith.constant 1 : i32
// expected-note @below {{required by region isolation constraints}}
func.func @not_isolated() -> i32 {
  // expected-error @below {{'func.return' op using value defined outside the region}}
  return %outside : i32
}

// -----

func.func @undeclared() -> i32 {
  // expected-error @+1 {{use of undeclared SSA value name}}
  return %nothing : i32
}

// -----

func.func @verifier(%a: i32) -> i64 {
  return %a : i32
  // expected-error-re @above {{'func.return' op {{.*}}types}}
}

// -----

// expected-error @below {{has an empty block}}
"func.func"() <{sym_name = "empty", function_type = (i32) -> ()}> ({
^bb0(%a: i32):
}) : () -> ()

// -----

// expected-note @below {{see existing symbol definition here}}
func.func private @twice()
// expected-error @below {{redefinition of symbol named 'twice'}}
func.func private @twice()
