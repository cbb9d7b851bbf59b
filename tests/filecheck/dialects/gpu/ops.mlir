// RUN: ROUNDTRIP

// CHECK: @spaces(memref<4xf32, #gpu.address_space<workgroup>>) -> () attributes {mapping = [#gpu.thread<x>, #gpu.block<linear_dim_0>, #gpu.mask<15>]}
func.func private @spaces(memref<4xf32, #gpu.address_space<workgroup>>) attributes {mapping = [#gpu.thread<x>, #gpu.block<linear_dim_0>, #gpu.mask<15>]}
