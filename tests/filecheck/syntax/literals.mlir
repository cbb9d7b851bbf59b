// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

// CHECK-LABEL: @floats
// CHECK: dense<0xff800000> : tensor<2xf32>
// CHECK: dense<[0x7fc00000, 1.000000e+00]> : tensor<2xf32>
// CHECK: dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf16>
// CHECK: dense<[2.1474839e+09, 2.000000e+00]> : vector<2xf32>
func.func @floats() {
  %0 = arith.constant dense<0xFF800000> : tensor<2xf32>
  %1 = arith.constant dense<[0x7FC00000, 1.0]> : tensor<2xf32>
  %2 = arith.constant dense<[0.0, -0.0]> : tensor<2xf16>
  %3 = arith.constant dense<[0x4F000001, 2.0]> : vector<2xf32>
  %4 = arith.constant dense<0xFF80> : tensor<bf16>
  %5 = arith.constant -3.40282347E+38 : f32
  %6 = arith.constant 0xFFF0000000000000 : f64
  %7 = arith.constant 1.0e-45 : f32
  %8 = arith.constant dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>
  return
}

// -----

// CHECK-LABEL: @integers
// CHECK: dense<[true, false, false, true, false,
func.func @integers() {
  %0 = arith.constant dense<[true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false, true, false, false]> : tensor<105xi1>
  %1 = arith.constant dense<true> : tensor<3x5xi1>
  %2 = arith.constant dense<255> : tensor<4xi8>
  %3 = arith.constant dense<> : tensor<0xi32>
  %4 = arith.constant dense<7> : tensor<2x1xindex>
  %5 = arith.constant 0xFFFFFFFFFFFFFFFF : i64
  %6 = arith.constant dense<"0x0100000002000000"> : tensor<2xi32>
  return
}

// -----

// CHECK-LABEL: @names(%a: i1, %a_1: i1, %a_1_1: i1, %b: i1, %b_1: i1, %b_2: i1)
func.func @names(%a: i1, %a_0: i1, %a_1_0: i1, %b_1_0: i1, %b: i1, %b_0: i1) {
  return
}

// -----

// CHECK-LABEL: @spaces(%a: memref<?x4xf32>, %b: tensor<0x?xi8>, %c: tensor<*xf32>, %d: vector<2x4xf32>)
func.func @spaces(%a: memref<? x 4 x f32>, %b: tensor<0 x ? x i8>, %c: tensor<* x f32>, %d: vector<2 x 4 x f32>) {
  return
}

// -----

// CHECK: dense_resource<__elided__> : tensor<2xf32>
%0 = arith.constant dense_resource<__elided__> : tensor<2xf32>

// -----

// CHECK: dense_resource<__elided__> : tensor<3xf32>
%0 = arith.constant dense_resource<__elided__> : tensor<3xf32>

// -----

// CHECK-LABEL: @splats
// CHECK: dense<1.000000e+00> : tensor<100000x100000xf32>
// CHECK: dense<7> : tensor<100000x100000xi16>
// CHECK: dense<(1,2)> : tensor<100000x100000xcomplex<i8>>
// CHECK: dense<true> : tensor<30xi1>
// CHECK: dense<[true, false, true]> : tensor<3xi1>
func.func @splats() {
  %0 = arith.constant dense<1.0> : tensor<100000x100000xf32>
  %1 = arith.constant dense<"0x0700"> : tensor<100000x100000xi16>
  %2 = arith.constant dense<(1, 2)> : tensor<100000x100000xcomplex<i8>>
  %3 = arith.constant dense<"0xFF"> : tensor<30xi1>
  %4 = arith.constant dense<"0x05"> : tensor<3xi1>
  return
}

// -----

// CHECK-LABEL: @kept_as_written
// CHECK: arith.constant sparse<{{.*}}, [1.5, 2.0]> : tensor<2x3xf32>
// CHECK: {a = "text" : i32, b = #some.thing<1> : f32, c = dense<["x", "y>"]> : tensor<2x!some.string>}
// CHECK: {a = #some<"text">, b = !some<4 x "text">}
// CHECK: {a = 1.0000000000000001e-01 : f80, b = "\\\22\0A\C3\A9"}
func.func @kept_as_written() {
  %0 = arith.constant sparse<[[0, 0], [1, 2]], [1.5, 2.0]> : tensor<2x3xf32>
  "some.op"() {a = "text" : i32, b = #some.thing<1> : f32, c = dense<["x", "y>"]> : tensor<2x!some.string>} : () -> ()
  "some.op"() {a = #some<"text">, b = !some<4 x "text">} : () -> ()
  "some.op"() {a = 0.1 : f80, b = "\\\"\né"} : () -> ()
  return
}

// -----

// CHECK: builtin.module @weights attributes {sym_visibility = "private"}
// CHECK: dense_resource<"layer-1/w">
// CHECK: dense_resource<bias>
// CHECK: "layer-1/w": "0x010000000102",{{ *}}bias: "0x0100000003"
// CHECK: some_tool: { flag: true, "a key": "text" }
module @weights attributes {sym_visibility = "private"} {
  %0 = arith.constant dense_resource<"layer-1/w"> : tensor<2xi8>
  %1 = arith.constant dense_resource<"bias"> : tensor<1xi8>
}
{-#
  dialect_resources: {builtin: {"layer-1/w": "0x010000000102", bias: "0x0100000003"}},
  external_resources: {some_tool: {flag: true, "a key": "text"}}
#-}
