// RUN: ROUNDTRIP

// CHECK: #dlti.dl_spec<i64 = dense<64> : vector<2xi64>, "dlti.endianness" = "little">
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<i64, dense<64> : vector<2xi64>>, "dlti.endianness" = "little">} {
}
