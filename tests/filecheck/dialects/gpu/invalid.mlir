// RUN: INVALID

func.func @f() {
  // expected-error @below {{expected one of x, y, z}}
  scf.forall (%a) in (2) {} {mapping = [#gpu.block<w>]}
  return
}
