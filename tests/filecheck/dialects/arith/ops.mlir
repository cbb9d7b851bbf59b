// RUN: ROUNDTRIP

// CHECK-LABEL: @flags
// CHECK: arith.divsi %i, %i exact : i32
// CHECK: arith.shrui %i, %i exact {tag} : i32
// CHECK: arith.trunci %i overflow<nsw> : i32 to i8
// CHECK: arith.extf %x fastmath<contract> : f32 to f64
// CHECK: arith.truncf %x toward_zero fastmath<fast> : f32 to bf16
// CHECK: arith.truncf %x : f32 to f16
// CHECK: "arith.remf"(%x, %x) <{fastmath = #arith.fastmath<nnan>}>
// CHECK: arith.index_castui %i : i32 to index
// CHECK: arith.scaling_truncf %x, %s upward : f32, f8E8M0FNU to f4E2M1FN
func.func @flags(%i: i32, %x: f32, %s: f8E8M0FNU) {
  %0 = arith.divsi %i, %i exact : i32
  %1 = arith.divui %i, %i exact : i32
  %2 = arith.shrsi %i, %i exact : i32
  %3 = arith.shrui %i, %i exact {tag} : i32
  %4 = arith.trunci %i overflow<nsw> : i32 to i8
  %5 = arith.extf %x fastmath<contract> : f32 to f64
  %6 = arith.truncf %x toward_zero fastmath<fast> : f32 to bf16
  %7 = arith.truncf %x : f32 to f16
  %8 = arith.remf %x, %x fastmath<nnan> : f32
  %9 = arith.index_castui %i : i32 to index
  %10 = arith.addi %i, %i overflow<nsw, nuw> : i32
  %11 = arith.negf %x fastmath<nnan, ninf> {tag} : f32
  %12:2 = arith.addui_extended %i, %i : i32, i1
  %13:2 = arith.mulsi_extended %i, %i : i32
  %14 = arith.scaling_truncf %x, %s upward : f32, f8E8M0FNU to f4E2M1FN
  %15 = arith.scaling_extf %14, %s fastmath<nnan> : f4E2M1FN, f8E8M0FNU to f32
  return
}

// -----

// CHECK-LABEL: @comparisons
// CHECK: arith.cmpi slt, %i, %i {tag} : i32
// CHECK: %m = arith.cmpf une, %v, %v fastmath<fast> {tag} : vector<[4]xf32>
// CHECK: arith.select %m, %v, %v {tag} : vector<[4]xi1>, vector<[4]xf32>
// CHECK: arith.select %c, %t, %t : tensor<?xi8>
func.func @comparisons(%i: i32, %v: vector<[4]xf32>, %t: tensor<?xi8>) {
  %c = arith.cmpi "slt", %i, %i {tag} : i32
  %m = arith.cmpf une, %v, %v fastmath<fast> {tag} : vector<[4]xf32>
  %n = arith.cmpi eq, %t, %t : tensor<?xi8>
  %0 = arith.select %m, %v, %v {tag} : vector<[4]xi1>, vector<[4]xf32>
  %1 = arith.select %c, %t, %t : tensor<?xi8>
  %2 = arith.select %n, %t, %t : tensor<?xi1>, tensor<?xi8>
  return
}

// -----

// CHECK-LABEL: @shaped_casts
// CHECK: arith.extsi %v : vector<4xi16> to vector<4xi32>
// CHECK: arith.fptoui %t : tensor<?xf32> to tensor<?xi8>
func.func @shaped_casts(%v: vector<4xi16>, %t: tensor<?xf32>) {
  %0 = arith.extsi %v : vector<4xi16> to vector<4xi32>
  %1 = arith.extui %v : vector<4xi16> to vector<4xi32>
  %2 = arith.trunci %v : vector<4xi16> to vector<4xi1>
  %3 = arith.sitofp %v : vector<4xi16> to vector<4xf32>
  %4 = arith.uitofp %v : vector<4xi16> to vector<4xf32>
  %5 = arith.index_cast %v : vector<4xi16> to vector<4xindex>
  %6 = arith.fptosi %t : tensor<?xf32> to tensor<?xi8>
  %7 = arith.fptoui %t : tensor<?xf32> to tensor<?xi8>
  %8 = arith.bitcast %t : tensor<?xf32> to tensor<?xi32>
  return
}
