"""Every transform op has its method, and the method agrees with the op's definition."""

import ast
import inspect

import pytest

from xdsl_ext import Handle, Schedule
from xdsl_ext.dialects.transform import PatternsOp
from xdsl_ext.schedule.eager.deriving import method_name, ops_by_name, pattern_op

FUNCTIONS = {"named_sequence", "sequence", "yield", "match_structured_yield"}
"""A Python function takes their place."""
PREDICATES = {"pdl_match", "with_pdl_patterns"}
"""`collect_matching` with a Python predicate takes their place."""

OPS = [
    op
    for op in ops_by_name().values()
    if op.__module__.startswith("xdsl_ext.") and not op.name.startswith("transform.test")
]


def test_no_op_lacks_a_method():
    """For a new op, add a line to `Schedule` in xdsl_ext/schedule/eager/methods.py."""
    derived = {getattr(method, "op", None) for method in vars(Schedule).values()}
    written = {name for name, method in vars(Schedule).items() if not hasattr(method, "op")}
    lacking = [
        op.name
        for op in OPS
        if not issubclass(op, PatternsOp)
        and op not in derived
        and method_name(op.name) not in written | FUNCTIONS | PREDICATES
    ]
    assert not lacking


def test_a_method_has_the_type_of_its_results():
    returns = {"none": None, "one": Handle, "several": tuple[Handle, ...]}
    lines = ast.parse(inspect.getsource(Schedule)).body[0].body
    declared = {
        line.targets[0].id: line.value.func.id for line in lines if isinstance(line, ast.Assign)
    }
    assert len(declared) > 30
    for name, kind in declared.items():
        method = getattr(Schedule, name)
        assert inspect.signature(method).return_annotation == returns[kind], name
        assert method.op.name in method.__doc__ and "onsumes" in method.__doc__, name


def test_patterns_are_named_by_the_end_of_their_name():
    assert type(pattern_op("canonicalization")).name.endswith(".canonicalization")
    assert pattern_op("vector.lower_contraction lowering_strategy = dot").strategy.name == "dot"
    assert pattern_op("fuse_elementwise_ops {multi_use}").multi_use
    with pytest.raises(ValueError, match="did you mean 'canonicalization'"):
        pattern_op("canonicalize")
