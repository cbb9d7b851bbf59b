// RUN: ROUNDTRIP

// CHECK-LABEL: @scopes
// CHECK-NEXT: %r, %s = scf.scope %x, %n {tag} : (f32, index) -> (index, f32) {
// CHECK-NEXT: ^bb0(%a: f32, %b: index):
// CHECK-NEXT:   scf.yield %b, %a : index, f32
// CHECK-NEXT: }
// CHECK-NEXT: scf.scope : () -> () {
// CHECK-NEXT:   scf.yield
// CHECK-NEXT: }
func.func @scopes(%x: f32, %n: index) {
  %r, %s = scf.scope %x, %n {tag} : (f32, index) -> (index, f32) {
  ^bb0(%a: f32, %b: index):
    scf.yield %b, %a : index, f32
  }
  scf.scope : () -> () {
  }
  return
}
