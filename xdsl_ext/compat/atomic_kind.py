"""MLIR's `AtomicRMWKind`, which xDSL's ops hold as a bare number."""

from enum import IntEnum

from xdsl.dialects.builtin import I64, IntegerAttr, i64


class AtomicKind(IntEnum):
    """How `affine.parallel` reduces and `memref.atomic_rmw` combines."""

    addf = 0
    addi = 1
    andi = 2
    assign = 3
    maximumf = 4
    maxnumf = 5
    maxs = 6
    maxu = 7
    minimumf = 8
    minnumf = 9
    mins = 10
    minu = 11
    mulf = 12
    muli = 13
    ori = 14
    xori = 15

    @property
    def attribute(self) -> IntegerAttr[I64]:
        return IntegerAttr(int(self), i64)


ATOMIC_KINDS = tuple(AtomicKind.__members__)
