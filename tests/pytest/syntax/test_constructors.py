"""Ops built from Python verify, print as expected and declare their effects."""

import pytest
from xdsl.dialects import func as stock_func
from xdsl.dialects import memref as stock_memref
from xdsl.dialects import scf
from xdsl.dialects import tensor as stock_tensor
from xdsl.dialects.builtin import (
    AffineMapAttr,
    IndexType,
    MemRefType,
    TensorType,
    VectorType,
    f32,
    i1,
    i32,
)
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineMap
from xdsl.traits import MemoryEffectKind, get_effects

import xdsl_ext
from xdsl_ext.analysis.effects import is_dead
from xdsl_ext.dialects import (
    affine,
    bufferization,
    func,
    index,
    math,
    memref,
    shape,
    tensor,
    vector,
)
from xdsl_ext.dialects.affine.transfers import Element
from xdsl_ext.dialects.arith import IndexCastUIOp, RemfOp
from xdsl_ext.dialects.mixed import Slice, dropped_dims
from xdsl_ext.dialects.scf import ForallOp, ScopeOp

TYPES = {
    "n": IndexType(),
    "c": i1,
    "x": f32,
    "t": TensorType(f32, [8]),
    "at": TensorType(IndexType(), [3, 1]),
    "three": TensorType(f32, [3]),
    "m": MemRefType(f32, [8]),
    "sizes": MemRefType(i32, [2]),
    "v": VectorType(f32, [4]),
    "k": VectorType(i1, [4]),
    "lanes": VectorType(i32, [4]),
    "f": stock_func.FunctionType.from_lists([f32], [i32]),
}
IDENTITY = AffineMap.identity(1)


class Values:
    def __init__(self):
        self.function = stock_func.FuncOp("f", (list(TYPES.values()), []))
        for name, value in zip(TYPES, self.function.args):
            value.name_hint = name
            setattr(self, name, value)
        self.element = Element(self.m, AffineMapAttr(IDENTITY), [self.n])

    def printed(self, op):
        """The text of a function that holds `op`, once it has been read back and verified."""
        self.function.body.block.add_ops([op, stock_func.ReturnOp()])
        return str(xdsl_ext.parse(str(self.function)))


def body(types, terminator):
    block = Block(arg_types=types)
    block.add_op(terminator(*block.args))
    return Region(block)


BUILT = {
    "in (4, %n) shared_outs(": lambda a: ForallOp([0, 0], [4, a.n], [1, 1], [a.t]),
    "= (%n) to (9) step (2) {": lambda a: ForallOp([a.n], [9], [2]),
    "scf.scope %x : (f32) -> f32": lambda a: ScopeOp([a.x], [f32], body([f32], scf.YieldOp)),
    "%t[%n] [2] [1] : tensor<8xf32> to tensor<2xf32>": lambda a: tensor.extract_slice(
        a.t, Slice([a.n], [2], [1])
    ),
    "%three into %t[0] [3] [%n]": lambda a: tensor.insert_slice(
        a.three, a.t, Slice([0], [3], [a.n])
    ),
    "tensor.generate {": lambda a: tensor.GenerateOp(
        [], TensorType(IndexType(), [2]), body([IndexType()], stock_tensor.YieldOp)
    ),
    "tensor.rank %t": lambda a: tensor.RankOp(a.t),
    "to tensor<8xi32>": lambda a: tensor.BitcastOp(a.t, TensorType(i32, [8])),
    "gather_dims([0])": lambda a: tensor.GatherOp(a.t, a.at, [0], TYPES["three"]),
    "scatter_dims([0]) unique": lambda a: tensor.ScatterOp(a.three, a.t, a.at, [0]),
    "affine.max affine_map<(d0) -> (d0)> (%n)": lambda a: affine.MaxOp(
        [a.n], AffineMapAttr(IDENTITY)
    ),
    "disjoint [%n, %n] by (%n)": lambda a: affine.LinearizeIndexOp(
        [a.n, a.n], [a.n], disjoint=True
    ),
    "%n into (4) : index, index": lambda a: affine.DelinearizeIndexOp(
        a.n, [4], has_outer_bound=False
    ),
    "affine.prefetch %m[%n], write, locality<3>, data": lambda a: affine.PrefetchOp(
        a.element, is_write=True
    ),
    "affine.dma_start %m[%n], %m[%n], %m[%n], %n :": lambda a: affine.DmaStartOp(
        [a.element] * 3, [a.n]
    ),
    "memref.prefetch %m[%n], read, locality<1>, data": lambda a: memref.PrefetchOp(
        a.m, [a.n], locality=1
    ),
    "memref.reshape %m(%sizes)": lambda a: memref.ReshapeOp(a.m, a.sizes, MemRefType(f32, [2, 4])),
    "memref.transpose %m (d0) -> (d0)": lambda a: memref.TransposeOp(a.m, IDENTITY, a.m.type),
    "memref.realloc %m :": lambda a: memref.ReallocOp(a.m, MemRefType(f32, [2])),
    "memref.generic_atomic_rmw %m[%n]": lambda a: memref.GenericAtomicRMWOp(
        a.m, [a.n], body([f32], memref.AtomicYieldOp)
    ),
    "memref.distinct_objects %m, %sizes": lambda a: memref.DistinctObjectsOp([a.m, a.sizes]),
    "if (%c) retain (%sizes": lambda a: bufferization.DeallocOp([a.m], [a.c], [a.sizes]),
    '"arith.remf"(%x, %x)': lambda a: RemfOp(a.x, a.x),
    "arith.index_castui %n : index to i32": lambda a: IndexCastUIOp(a.n, i32),
    "math.isnan %v": lambda a: math.IsNaNOp(a.v),
    "math.clampf %x to [%x, %x]": lambda a: math.ClampFOp(a.x, a.x, a.x),
    "math.sincos %x": lambda a: math.SincosOp(a.x),
    "index.shl %n, %n": lambda a: index.BINARY_OPS["shl"](a.n, a.n),
    "index.cmp slt(%n, %n)": lambda a: index.CmpOp("slt", a.n, a.n),
    "index.constant 7": lambda a: index.ConstantOp(7),
    "func.constant @f": lambda a: func.ConstantOp(a.function),
    "func.call_indirect %f(%x) : (f32) -> i32": lambda a: func.CallIndirectOp(a.f, [a.x]),
    "-> tensor<1xindex>": lambda a: shape.ShapeOfOp(a.t, rank=1),
    "vector.step : vector<4xindex>": lambda a: vector.StepOp(4),
    "vector.constant_mask [2] : vector<4xi1>": lambda a: vector.ConstantMaskOp([2], [4]),
    "to memref<vector<8xf32>>": lambda a: vector.TypeCastOp(a.m),
    "vector<4xf32> to vector<2xf32>": lambda a: vector.ExtractStridedSliceOp(a.v, [1], [2]),
    "vector.insert_strided_slice %v, %v": lambda a: vector.InsertStridedSliceOp(a.v, a.v, [0]),
    "vector.outerproduct %v, %v": lambda a: vector.OuterProductOp(a.v, a.v),
    "<add>, %v, %x [0]": lambda a: vector.MultiReductionOp(CombiningKindFlag.ADD, a.v, a.x, [0]),
    'iterator_types = ["reduction"]': lambda a: vector.ContractionOp(
        a.v, a.v, a.x, [IDENTITY, IDENTITY, AffineMap(1, 0, ())]
    ),
    "vector.mask %k {": lambda a: vector.MaskOp(
        a.k, vector.MultiReductionOp(CombiningKindFlag.ADD, a.v, a.x, [0])
    ),
    "vector.gather %m[%n] [%lanes]": lambda a: vector.GatherOp(a.m, [a.n], a.lanes, a.k, a.v),
}


@pytest.mark.parametrize("expected", BUILT)
def test_built_op_reads_back(expected):
    values = Values()
    assert expected in values.printed(BUILT[expected](values))


def test_mixed_lists_come_back_as_given():
    a = Values()
    loop = ForallOp([0, a.n], [a.n, 8], [1, 2])
    assert (loop.lower_bounds, loop.upper_bounds, loop.steps) == ((0, a.n), (a.n, 8), (1, 2))
    box = Slice((a.n,), (2,), (1,))
    assert Slice.of(tensor.ParallelInsertSliceOp(a.t, a.t, box)) == box
    assert Slice.of(stock_memref.SubviewOp.get(a.m, [a.n], [2], [1], a.m.type)) == box


@pytest.mark.parametrize(
    ("sizes", "shape", "dropped"),
    [([1, 4, 1], [4], [0, 2]), ([1, 1], [1], [1]), ([2, 4], [4], None), ([4], [4, 1], None)],
)
def test_dropped_dims(sizes, shape, dropped):
    assert dropped_dims(sizes, shape) == dropped


def test_effects_name_their_values():
    a = Values()
    op = memref.ReallocOp(a.m, MemRefType(f32, [2]))
    assert {(effect.kind, effect.value) for effect in get_effects(op)} == {
        (MemoryEffectKind.READ, a.m),
        (MemoryEffectKind.FREE, a.m),
        (MemoryEffectKind.ALLOC, op.result),
        (MemoryEffectKind.WRITE, op.result),
    }


@pytest.mark.parametrize("used", [True, False])
def test_a_forall_is_dead_only_as_a_whole(used):
    module = xdsl_ext.parse(f"""
        func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {{
          %r = scf.forall (%i) in (1) shared_outs(%o = %t) -> tensor<4xf32> {{
            scf.forall.in_parallel {{
              tensor.parallel_insert_slice %t into %o[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
            }}
          }}
          return {"%r" if used else "%t"} : tensor<4xf32>
        }}""")
    (loop,) = (op for op in module.walk() if isinstance(op, ForallOp))
    assert is_dead(loop) != used
    assert not is_dead(loop.terminator.inserts[0])
    xdsl_ext.run_passes(module, "dce")
    assert ("parallel_insert_slice" in str(module)) == used
