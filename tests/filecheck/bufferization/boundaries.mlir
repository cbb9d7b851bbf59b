// RUN: xdsl-ext opt %s --allow-unregistered-dialect -p 'one-shot-bufferize{allow-unknown-ops}' | filecheck %s

// Signatures, calls and unknown ops keep their tensors.
// CHECK-LABEL: @f(%a: tensor<4xf32>, %v: f32) -> tensor<4xf32>
// CHECK-NEXT:  [[A:%.*]] = bufferization.to_buffer %a read_only
// CHECK-NEXT:  [[X:%.*]] = memref.alloc() {alignment = 64 : i64}
// CHECK-NEXT:  linalg.exp ins([[A]] : memref<4xf32>) outs([[X]] :
// CHECK-NEXT:  [[T:%.*]] = bufferization.to_tensor [[X]] restrict
// CHECK-NEXT:  %y = "some.op"([[T]])
// CHECK-NEXT:  [[Y:%.*]] = bufferization.to_buffer %y read_only
// CHECK-NEXT:  [[R:%.*]] = memref.alloc()
// CHECK-NEXT:  linalg.exp ins([[Y]] : memref<4xf32>) outs([[R]] :
// CHECK-NEXT:  memref.dealloc [[X]]
// CHECK-NEXT:  [[RESULT:%.*]] = bufferization.to_tensor [[R]] restrict
// CHECK-NEXT:  return [[RESULT]]
func.func @f(%a: tensor<4xf32>, %v: f32) -> tensor<4xf32> {
  %x = linalg.exp ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %y = "some.op"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %r = linalg.exp ins(%y : tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// A memref is read where it is, for as long as nothing can change it.
// CHECK-LABEL: @from_memref
// CHECK-NEXT:  memref.load %m
// CHECK-NEXT:  [[OLD:%.*]] = memref.alloc()
// CHECK-NEXT:  memref.copy
// CHECK-NEXT:  memref.store
// CHECK-NEXT:  memref.load [[OLD]]
func.func @from_memref(%m: memref<4xf32>, %i: index) -> f32 {
  %a = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
  %x = tensor.extract %a[%i] : tensor<4xf32>
  %b = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
  memref.store %x, %m[%i] : memref<4xf32>
  %y = tensor.extract %b[%i] : tensor<4xf32>
  return %y : f32
}
