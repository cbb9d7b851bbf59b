"""Ops built from Python are valid, and the model describes them."""

import pytest
from xdsl.dialects import test
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, TensorType, f32, i8
from xdsl.dialects.linalg import Linalg
from xdsl.ir import Block, Region

from xdsl_ext.dialects import linalg
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.structured import projection


def tensor(*shape, element=f32):
    return test.TestOp(result_types=[TensorType(element, shape)]).results[0]


def body(inputs, outputs):
    block = Block(arg_types=[f32] * (inputs + outputs))
    block.add_op(linalg.YieldOp(*block.args[:outputs]))
    return Region(block)


def maps(num_loops, *loops):
    return [projection(num_loops, selection) for selection in loops]


CASES = {
    "matmul": (
        lambda: linalg.NAMED_OPS["matmul"](
            [tensor(4, 2), tensor(4, 3)],
            [tensor(2, 3)],
            indexing_maps=maps(3, [2, 0], [2, 1], [0, 1]),
        ),
        (2, 3, 4),
        (2,),
    ),
    "pooling": (
        lambda: linalg.NAMED_OPS["pooling_nwc_max"](
            [tensor(1, 9, 2), tensor(3)], [tensor(1, 4, 2)], strides=[2]
        ),
        (1, 4, 2, 3),
        (3,),
    ),
    "contract": (
        lambda: linalg.ContractOp(
            [tensor(5), tensor(5)], [tensor()], indexing_maps=maps(1, [0], [0], [])
        ),
        (5,),
        (0,),
    ),
    "elementwise": (
        lambda: linalg.ElementwiseOp(
            linalg.ElementwiseKind.EXP, [tensor(3)], tensor(2, 3), maps(2, [1], [0, 1])
        ),
        (2, 3),
        (),
    ),
    "map": (lambda: linalg.MapOp([tensor(2)], tensor(2), body(1, 1)), (2,), ()),
    "reduce": (
        lambda: linalg.ReduceOp([tensor(2, 3)] * 2, [tensor(3)] * 2, [0], body(2, 2)),
        (2, 3),
        (0,),
    ),
    "transpose": (
        lambda: linalg.TransposeOp(tensor(2, 3, 4), tensor(3, 4, 2), [1, 2, 0]),
        (3, 4, 2),
        (),
    ),
    "broadcast": (
        lambda: linalg.BroadcastOp(tensor(2), tensor(DYNAMIC_INDEX, 2), [0]),
        (None, 2),
        (),
    ),
}


@pytest.mark.parametrize(("build", "extents", "reduction_loops"), CASES.values(), ids=CASES)
def test_constructed_op(build, extents, reduction_loops):
    op = build()
    op.verify()
    model = Structured.of(op)
    assert model.operands == tuple(op.operands)
    assert [output.type for output in model.outputs] == list(op.result_types)
    assert (model.static_extents, model.reduction_loops) == (extents, reduction_loops)


def test_a_static_extent_is_preferred_to_a_dynamic_one():
    op = linalg.NAMED_OPS["copy"]([tensor(DYNAMIC_INDEX, 3)], [tensor(2, 3)])
    assert Structured.of(op).extent_sources == ((1, 0), (0, 1))


def test_cast_decides_how_integers_are_read():
    op = linalg.NAMED_OPS["copy"](
        [tensor(2, element=i8)], [tensor(2)], cast=linalg.TypeFn.CAST_UNSIGNED
    )
    assert [op.name for op in op.body.ops] == ["arith.uitofp", "linalg.yield"]


def test_an_op_on_memrefs_has_no_result():
    (memory,) = test.TestOp(result_types=[MemRefType(f32, [2])]).results
    op = linalg.NAMED_OPS["exp"]([memory], [memory])
    op.verify()
    assert not op.results and not Structured.of(op).on_tensors


def test_softmax_is_not_structured():
    op = linalg.SoftmaxOp(tensor(2, 3), tensor(2, 3), 1)
    op.verify()
    assert Structured.of(op) is None


def test_the_dialect_keeps_the_classes_that_xdsl_looks_for():
    assert set(Linalg.operations) <= set(linalg.DIALECT.operations)
