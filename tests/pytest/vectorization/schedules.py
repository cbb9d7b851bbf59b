"""Short schedules, and the comparison of a program before and after one."""

import itertools
import re
from functools import partial

import numpy as np

import xdsl_ext
from tests import oracle
from tests.helpers import signatures
from tests.pytest.tiling.schedules import schedule

HOIST_SUBSETS = """
%loops = transform.structured.match ops{["scf.for", "affine.for"]} in %root : (H) -> H
transform.loop.hoist_loop_invariant_subsets %loops : H"""
HOIST_TRANSFERS = """
%whole = transform.structured.match ops{["func.func"]} in %root : (H) -> H
transform.structured.hoist_redundant_vector_transfers %whole : (H) -> H"""
GROUPS = [
    "canonicalization",
    "tensor.fold_tensor_subset_ops_into_vector_transfers",
    "vector.fold_arith_extension",
    "vector.lower_contraction",
    "vector.lower_contraction lowering_strategy = dot",
    "vector.lower_contraction lowering_strategy = parallelarith",
    "vector.lower_broadcast",
    "vector.lower_multi_reduction",
    "vector.lower_multi_reduction lowering_strategy = innerreduction",
    "vector.lower_outerproduct",
    "vector.lower_transpose",
    "vector.lower_transpose lowering_strategy = shuffle_1d",
    "vector.cast_away_vector_leading_one_dim",
    "vector.drop_unit_dims_with_shape_cast",
    "vector.drop_inner_most_unit_dims_from_xfer_ops",
    "vector.rank_reducing_subview_patterns",
    "vector.sink_ops",
    "vector.sink_mem_ops",
    "vector.elementwise_to_vector",
    "vector.lower_create_mask",
    "vector.lower_masks",
    "vector.materialize_masks",
    "vector.lower_gather",
    "vector.lower_shape_cast",
    "vector.lower_bitcast",
    "vector.unroll_from_elements",
    "vector.lower_transfer max_transfer_rank = 2",
    "vector.transfer_to_scf full_unroll = true max_transfer_rank = 1",
    'vector.split_transfer_full_partial split_transfer_strategy = "vector-transfer"',
    "vector.reduction_to_contract",
    "vector.transfer_permutation_patterns",
]


FUNCTIONS = 'transform.structured.match ops{["func.func"]} in %root : (H) -> H'
_handles = (f"%h{n}" for n in itertools.count())


def patterns(*groups):
    listed, f = "\n".join(f"transform.apply_patterns.{group}" for group in groups), next(_handles)
    return f"""
    {f} = {FUNCTIONS}
    transform.apply_patterns to {f} {{\n{listed}\n}} {{max_iterations = 20}} : H"""


def scheduled(payload, steps):
    """The payload after the steps, in which `H` is an op handle."""
    module = xdsl_ext.parse(payload + schedule(re.sub(r"\bH\b", "!transform.any_op", steps)))
    xdsl_ext.run_passes(module, "transform-interpreter")
    module.body.block.erase_op(module.body.block.last_op)
    return module


def assert_same_values(payload, after, *, exact=True, scalars=None):
    """`scalars` are the values of the arguments that are no arrays."""
    before = xdsl_ext.parse(payload)
    for signature in signatures(before, 5):

        def call(module, *arguments, name=signature.name):
            given = iter(scalars or ())
            chosen = [a if isinstance(a, np.ndarray) else next(given, a) for a in arguments]
            return xdsl_ext.function(module, name)(*chosen)

        want, got = (signature.observe(partial(call, module)) for module in (before, after))
        assert not oracle.difference(want, got), (
            f"{oracle.difference(want, got)}\n{before}\n{after}"
        )
        if exact:
            assert [w.tobytes() for w in want] == [g.tobytes() for g in got], f"{before}\n{after}"


def count(module, name):
    return sum(op.name == name for op in module.walk())


def vectorize(options=""):
    return f"""
    %ops = transform.structured.match interface{{LinalgOp}} in %root : (H) -> H
    transform.structured.vectorize %ops {options} : H"""


def children(options=""):
    return f"""
    %each = {FUNCTIONS}
    transform.structured.vectorize_children_and_apply_patterns %each {{{options}}} : (H) -> H"""
