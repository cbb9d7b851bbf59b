// RUN: INVALID

// expected-error @below {{Expected '='}}
module attributes {dlti.dl_spec = #dlti.dl_spec<"dlti.endianness", "little">} {
}
