// RUN: INVALID

func.func @f() {
  // expected-error @below {{undefined global: @missing}}
  %0 = ml_program.global_load @missing : i32
  return
}
