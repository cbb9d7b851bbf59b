// RUN: ROUNDTRIP

// CHECK-LABEL: @indices
// CHECK: index.constant -3
// CHECK: index.bool.constant true
// CHECK: index.ceildivs %n, %n {tag}
// CHECK: index.cmp ule(%n, %n)
// CHECK: index.castu %n : index to i32
func.func @indices(%n: index) {
  %0 = index.constant -3
  %1 = index.bool.constant true
  %2 = index.ceildivs %n, %n {tag}
  %3 = index.and %n, %n
  %4 = index.cmp ule(%n, %n)
  %5 = index.castu %n : index to i32
  %6 = index.casts %5 : i32 to index
  %7 = index.sizeof
  return
}
