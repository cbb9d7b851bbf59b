"""A schedule built from Python prints as one that can be read back."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.test import TestOp as Source
from xdsl.dialects.transform import OperationType

import xdsl_ext
from xdsl_ext.dialects.transform import handles, loop, structured
from xdsl_ext.dialects.transform.types import I64_PARAM

BUILDERS = [
    lambda h, p: structured.TileUsingForOp(h, [p, 0, 4], interchange=[1, 0], scalable=[2]),
    lambda h, p: structured.TileUsingForallOp(h, tile_sizes=[2, p]),
    lambda h, p: structured.TileUsingForallOp(h, num_threads=p),
    lambda h, p: structured.FuseOp(h, [2, p], interchange=[1, 0], apply_cleanup=True),
    lambda h, p: structured.FuseOp(h, [2, 2], use_forall=True),
    lambda h, p: structured.FuseIntoContainingOp(h, h),
    lambda h, p: structured.SplitOp(h, 1, 4),
    lambda h, p: structured.SplitOp(h, 0, p, multiway=True),
    lambda h, p: structured.ScalarizeOp(h),
    lambda h, p: structured.GeneralizeOp(h),
    lambda h, p: structured.InterchangeOp(h, [1, 0]),
    lambda h, p: loop.UnrollOp(h, 2),
    lambda h, p: loop.PeelOp(h, peel_front=True),
    lambda h, p: loop.PromoteIfOneIterationOp(h),
    lambda h, p: loop.ForallToForOp(h, 2),
    lambda h, p: loop.FuseSiblingOp(h, h),
    lambda h, p: loop.OutlineOp(h, "kernel"),
]


def test_every_constructor_gives_a_valid_op():
    source = Source(result_types=[OperationType("scf.for"), I64_PARAM])
    module = ModuleOp([source, *(build(*source.results) for build in BUILDERS)])
    module.verify()
    assert str(xdsl_ext.parse(str(module))) == str(module)


def test_numpy_integers_are_sizes_too():
    def built(n):
        source = Source(result_types=[OperationType("scf.for")])
        (h,) = source.results
        ops = [
            structured.TileUsingForOp(h, [n(2), n(0), n(4)], interchange=[n(1), n(0)]),
            structured.TileUsingForallOp(h, num_threads=[n(2)]),
            structured.FuseOp(h, [n(2), n(3)], interchange=[n(1), n(0)]),
            structured.SplitOp(h, n(1), n(4)),
            structured.InterchangeOp(h, [n(1), n(0)]),
            loop.UnrollOp(h, n(2)),
            handles.SplitHandleOp(h, n(2), overflow_result=n(1)),
        ]
        (module := ModuleOp([source, *ops])).verify()
        return str(module)

    assert built(np.int64) == built(np.uint8) == built(int)
