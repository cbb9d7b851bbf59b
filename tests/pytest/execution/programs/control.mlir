// Each function takes no argument, and returns what the comment above it says.

func.func private @fibonacci(%n: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %small = arith.cmpi sle, %n, %c1 : i32
  %r = scf.if %small -> i32 {
    scf.yield %n : i32
  } else {
    %m = arith.subi %n, %c1 : i32
    %k = arith.subi %m, %c1 : i32
    %a = func.call @fibonacci(%m) : (i32) -> i32
    %b = func.call @fibonacci(%k) : (i32) -> i32
    %s = arith.addi %a, %b : i32
    scf.yield %s : i32
  }
  return %r : i32
}

// 55, 55
func.func @calls() -> (i32, i32) {
  %n = arith.constant 10 : i32
  %a = func.call @fibonacci(%n) : (i32) -> i32
  %f = func.constant @fibonacci : (i32) -> i32
  %b = func.call_indirect %f(%n) : (i32) -> i32
  return %a, %b : i32, i32
}

// 2, 1
func.func @branches_swap_their_arguments() -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  cf.br ^head(%c1, %c2, %c0 : i32, i32, i32)
^head(%a: i32, %b: i32, %n: i32):
  %m = arith.addi %n, %c1 : i32
  cf.switch %n : i32, [default: ^head(%b, %a, %m : i32, i32, i32), -1: ^exit(%c0 : i32), 3: ^test]
^test:
  %more = arith.cmpi sgt, %a, %b : i32
  cf.assert %more, "swapped"
  cf.cond_br %more, ^exit(%a : i32), ^exit(%c0 : i32)
^exit(%r: i32):
  return %r, %b : i32, i32
}

// 128, 20, 30
func.func @while_switch_and_region() -> (index, i32, i32) {
  %c1 = arith.constant 1 : index
  %limit = arith.constant 100 : index
  %w = scf.while (%x = %c1) : (index) -> index {
    %go = arith.cmpi ult, %x, %limit : index
    scf.condition(%go) %x : index
  } do {
  ^bb0(%x: index):
    %y = arith.addi %x, %x : index
    scf.yield %y : index
  }
  %ten = arith.constant 10 : i32
  %s = scf.index_switch %w -> i32
  case 1 { scf.yield %ten : i32 }
  case 128 {
    %twenty = arith.addi %ten, %ten : i32
    scf.yield %twenty : i32
  }
  default { scf.yield %ten : i32 }
  %e = scf.execute_region -> i32 {
    cf.br ^next(%s : i32)
  ^next(%v: i32):
    %sum = arith.addi %v, %ten : i32
    scf.yield %sum : i32
  }
  return %w, %s, %e : index, i32, i32
}

// 0, -128
func.func @signed_and_unsigned_bounds() -> (i8, i8) {
  %c0 = arith.constant 0 : i8
  %c64 = arith.constant 64 : i8
  %c160 = arith.constant -96 : i8
  %a = scf.for %i = %c0 to %c160 step %c64 iter_args(%last = %c0) -> i8 : i8 { scf.yield %i : i8 }
  %b = scf.for unsigned %i = %c0 to %c160 step %c64 iter_args(%last = %c0) -> i8 : i8 { scf.yield %i : i8 }
  return %a, %b : i8, i8
}

// 16777216.0
func.func @a_sum_keeps_its_order() -> f32 {
  %big = arith.constant 16777216.0 : f32
  %one = arith.constant 1.0 : f32
  %r = affine.for %i = 0 to 100 iter_args(%s = %big) -> f32 {
    %t = arith.addf %s, %one : f32
    affine.yield %t : f32
  }
  return %r : f32
}

// 19, 384, 0
func.func @parallel_reductions() -> (index, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %a = scf.parallel (%i, %j) = (%c0, %c0) to (%c3, %c3) step (%c1, %c1) init (%c1) -> index {
    %s = arith.addi %i, %j : index
    scf.reduce(%s : index) {
    ^bb0(%x: index, %y: index):
      %z = arith.addi %x, %y : index
      scf.reduce.return %z : index
    }
  }
  %b:2 = affine.parallel (%i) = (max(1, 2)) to (min(20, symbol(%c3) * 3)) step (2) reduce ("muli", "andi") -> (i32, i32) {
    %n = arith.index_cast %i : index to i32
    affine.yield %n, %n : i32, i32
  }
  return %a, %b#0, %b#1 : index, i32, i32
}

// -3, -2, 2, -7, 3, 1
func.func @affine_arithmetic() -> (index, index, index, index, index, index) {
  %n = arith.constant -7 : index
  %d = arith.constant 3 : index
  %floor = affine.apply affine_map<(n)[d] -> (n floordiv d)>(%n)[%d]
  %ceil = affine.apply affine_map<(n) -> (n ceildiv 3)>(%n)
  %mod = affine.apply affine_map<(n) -> (n mod 3)>(%n)
  %min = affine.min affine_map<(n)[d] -> (d, n, 0)>(%n)[%d]
  %max = affine.max affine_map<(n)[d] -> (d, n, 0)>(%n)[%d]
  %one = arith.constant 1 : index
  %if = affine.if affine_set<(n)[d] : (d - 3 == 0, n >= 0)>(%n)[%d] -> index {
    affine.yield %n : index
  } else {
    affine.yield %one : index
  }
  return %floor, %ceil, %mod, %min, %max, %if : index, index, index, index, index, index
}

// 4, 2, 1, 59
func.func @mixed_radix() -> (index, index, index, index) {
  %n = arith.constant 57 : index
  %four = arith.constant 4 : index
  %d:3 = affine.delinearize_index %n into (3, %four) : index, index, index
  %l = affine.linearize_index [%d#0, %d#1, %d#2] by (9, 2, 5) : index
  %m = affine.apply affine_map<(l) -> (l + 8)>(%l)
  return %d#0, %d#1, %d#2, %m : index, index, index, index
}
