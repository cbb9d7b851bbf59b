"""How `scan.cumsum` runs, tiles and compiles."""

import numpy as np
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, f32
from xdsl.ir import Block

from scan import CumsumOp
from xdsl_ext.extend import Loops, lowering, numpy_rule, tiling_rule


@numpy_rule(CumsumOp)
def compute(op, input, output):
    return np.cumsum(input, axis=1)


@tiling_rule(CumsumOp)
def loops(op):
    return Loops(axes=[(0, 1), (0, 1)], whole=[1])


@lowering(CumsumOp)
def to_loops(op, rewriter):
    if op.result:
        return  # wait for memrefs
    index = IndexType()
    row, column = Block(arg_types=[index]), Block(arg_types=[index, f32])
    with ImplicitBuilder(rewriter):
        c0, c1 = (arith.ConstantOp(IntegerAttr(n, index)) for n in (0, 1))
        zero = arith.ConstantOp(FloatAttr(-0.0, f32))
        height, width = (memref.DimOp.from_source_and_index(op.input, c) for c in (c0, c1))
        scf.ForOp(c0, height, c1, [], row)
    with ImplicitBuilder(row) as (i,):
        scf.ForOp(c0, width, c1, [zero], column)
        scf.YieldOp()
    with ImplicitBuilder(column) as (j, before):
        total = arith.AddfOp(before, memref.LoadOp.get(op.input, [i, j]))
        memref.StoreOp.get(total, op.output, [i, j])
        scf.YieldOp(total)
    rewriter.erase(op)
