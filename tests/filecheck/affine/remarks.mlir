// RUN: xdsl-ext opt %s -p 'affine-loop-fusion{remarks}' --verify-diagnostics

!row = memref<8xi32>

func.func @witness(%A: !row, %B: !row) {
  // expected-note @below {{the first loop}}
  affine.for %i = 0 to 8 {
    // expected-note @below {{this must come first}}
    %x = affine.load %A[7 - %i] : !row
    affine.store %x, %B[%i] : !row
  }
  // expected-remark @below {{not fused: iteration (0) writes %A[0] before iteration (7) of the first loop reads it}}
  affine.for %j = 0 to 8 {
    %y = affine.load %B[%j] : !row
    // expected-note @below {{and this after}}
    affine.store %y, %A[%j] : !row
  }
  return
}

func.func private @external(!row)

func.func @call_between(%A: !row, %x: i32) {
  // expected-note @below {{the first loop}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : !row
  }
  // expected-note @below {{in the way}}
  func.call @external(%A) : (!row) -> ()
  // expected-remark @below {{not fused: 'func.call' may touch %A between the loops}}
  affine.for %j = 0 to 8 {
    %y = affine.load %A[%j] : !row
  }
  return
}

func.func @result_needed(%A: !row, %init: i32) {
  // expected-note @below {{the first loop}}
  %last = affine.for %i = 0 to 8 iter_args(%s = %init) -> (i32) {
    %x = affine.load %A[%i] : !row
    affine.yield %x : i32
  }
  // expected-remark @below {{not fused: a result of the first loop is needed before the second ends}}
  affine.for %j = 0 to 8 {
    // expected-note @below {{it is used here}}
    affine.store %last, %A[%j] : !row
  }
  return
}

func.func private @shift(%A: !row, %B: !row, %C: !row) {
  // expected-note @below {{the first loop}}
  affine.for %i = 0 to 8 {
    // expected-note @below {{this must come first}}
    %x = affine.load %A[%i] : !row
    affine.store %x, %B[%i] : !row
  }
  // expected-remark @below {{%A and %C may share memory, since a call may pass this function buffers that overlap}}
  affine.for %j = 0 to 8 {
    %y = affine.load %B[%j] : !row
    // expected-note @below {{and this after}}
    affine.store %y, %C[%j] : !row
  }
  return
}

func.func private @forward(%A: !row, %B: !row, %C: !row) {
  func.call @shift(%A, %B, %C) : (!row, !row, !row) -> ()
  return
}

func.func @passes_one_buffer_twice(%A: !row, %B: !row) {
  // expected-note @below {{the call}}
  func.call @forward(%A, %B, %A) : (!row, !row, !row) -> ()
  return
}

func.func @joined_by_a_call(%A: !row, %B: !row, %C: !row, %x: i32) {
  // expected-note @below {{the first loop}}
  affine.for %i = 0 to 8 {
    affine.store %x, %A[%i] : !row
  }
  // expected-note @below {{the call}}
  func.call @forward(%A, %B, %C) : (!row, !row, !row) -> ()
  // expected-remark @below {{the loops share no buffer, and fusion does not see into a call}}
  affine.for %j = 0 to 8 {
    %y = affine.load %C[%j] : !row
  }
  return
}
