// RUN: ROUNDTRIP

// CHECK-LABEL: @branches
// CHECK: cf.cond_br %c weights([9, 1]), ^{{.*}}(%x : i32), ^
func.func @branches(%c: i1, %x: i32) {
  cf.assert %c, "holds" {tag}
  cf.cond_br %c weights([9, 1]), ^choose(%x : i32), ^done
^choose(%y: i32):
  cf.switch %y : i32, [
    default: ^done,
    -1: ^choose(%y : i32)
  ] {tag}
^done:
  %p = ub.poison : i32
  return
}
