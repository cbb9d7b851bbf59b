"""Which transfers leave a loop and which stay, and that the values are kept either way."""

import re
from pathlib import Path

import numpy as np
import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.vectorization.schedules import (
    HOIST_SUBSETS,
    HOIST_TRANSFERS,
    assert_same_values,
    count,
    scheduled,
)
from tests.pytest.vectorization.test_structured import named
from xdsl_ext import DiagnosticError

IN = "{in_bounds = [true]}"


def program(kind, *, bound="%c3", at="%c0", within=IN, between="", before="", size="6"):
    """Each iteration adds the sum of a part of `%a` to each lane of that part."""
    type, is_tensor = f"{kind}<{size}xi32>", kind == "tensor"
    array, result = ("%t", f"-> {type}") if is_tensor else ("%a", "")
    return f"""
    func.func private @external({type})
    func.func @f(%a: {type}, %b: {type}, %n: index, %at: index) {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %pad = arith.constant 100 : i32
      {before}
      {"%y =" * is_tensor} scf.for %i = %c0 to {bound} step %c1 {f"iter_args(%t = %a) {result}" * is_tensor} {{
        %place = arith.addi {at}, %c0 : index
        %v = vector.transfer_read {array}[%place], %pad {within} : {type}, vector<4xi32>
        %sum = vector.reduction <add>, %v : vector<4xi32> into i32
        {between.replace("ARRAY", array).replace("TYPE", type) or "%extra = arith.constant 1 : i32"}
        %all = arith.addi %sum, %extra : i32
        %splat = vector.broadcast %all : i32 to vector<4xi32>
        %new = arith.addi %v, %splat : vector<4xi32>
        {"%u =" * is_tensor} vector.transfer_write %new, {array}[%place] {within} : vector<4xi32>, {type}
        {f"scf.yield %u : {type}" * is_tensor}
      }}
      return {f"%y : {type}" * is_tensor}
    }}"""


def reading(at, array="ARRAY"):
    return f"""
    %w = vector.transfer_read {array}[{at}], %pad {IN} : TYPE, vector<2xi32>
    %extra = vector.extract %w[0] : i32 from vector<2xi32>"""


def is_hoisted(module):
    (loop,) = (op for op in module.walk() if op.name == "scf.for")
    return not count(loop, "vector.transfer_write")


def hoisted(payload):
    return scheduled(payload, HOIST_SUBSETS + HOIST_TRANSFERS)


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, True),
        ({"between": reading("%c4")}, True),
        ({"between": reading("%i", "%b")}, True),
        ({"at": "%c4", "within": ""}, True),
        ({"at": "%at", "within": "", "size": "?"}, True),
        ({"at": "%i"}, False),
        ({"between": reading("%c3")}, False),
        ({"between": reading("%i")}, False),
        ({"between": reading("%at")}, False),
    ],
)
def test_a_part_is_carried_if_nothing_else_touches_it(kind, options, expected):
    payload = program(kind, **options)
    after = hoisted(payload)
    assert is_hoisted(after) is expected and not count(after, "scf.if")
    assert_same_values(payload, after, scalars=[3, 2])


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_a_loop_that_does_not_run_neither_traps_nor_writes(kind):
    payload = program(kind, bound="%n", at="%at")
    after = hoisted(payload)
    assert is_hoisted(after) and count(after, "scf.if")
    for scalars in ([0, 1000], [2, 1]):
        assert_same_values(payload, after, scalars=scalars)


def test_a_part_of_a_tensor_that_is_in_bounds_needs_no_condition():
    payload = program("tensor", bound="%n")
    after = hoisted(payload)
    assert is_hoisted(after) and not count(after, "scf.if")
    assert_same_values(payload, after, scalars=[0, 0])


def test_an_index_that_may_trap_stays_under_the_condition():
    payload = program("tensor", bound="%n", at="%at").replace(
        "arith.addi %at, %c0", "arith.remui %c1, %n"
    )
    assert_same_values(payload, hoisted(payload), scalars=[0, 0])


def test_verify_non_zero_trip_leaves_a_loop_that_may_not_run():
    steps = HOIST_TRANSFERS.replace("%whole : ", "%whole {verify_non_zero_trip} : ")
    assert not is_hoisted(scheduled(program("memref", bound="%n"), steps))
    assert is_hoisted(scheduled(program("memref"), steps))


@pytest.mark.parametrize(
    "alias",
    [
        "%yes = arith.cmpi ne, %n, %c0 : index\n%alias = arith.select %yes, %a, %b : memref<6xi32>",
        "%alias = memref.assume_alignment %a, 4 : memref<6xi32>",
        "%alias = scf.execute_region -> memref<6xi32> { scf.yield %a : memref<6xi32> }",
    ],
)
def test_a_part_that_is_seen_under_another_name_stays_in_memory(alias):
    payload = program("memref", before=alias, between="%extra = memref.load %alias[%c1] : TYPE")
    after = hoisted(payload)
    assert not is_hoisted(after)
    assert_same_values(payload, after, scalars=[3, 0])


def test_a_call_may_see_the_part():
    call = "func.call @external(ARRAY) : (TYPE) -> ()\n%extra = arith.constant 1 : i32"
    for kind in ("tensor", "memref"):
        assert not is_hoisted(hoisted(program(kind, between=call)))


def test_arguments_that_must_be_distinct_are_marked():
    x = np.arange(6, dtype=np.int32)
    xdsl_ext.function(hoisted(program("memref")), "f")(x, x, 0, 0)
    with pytest.raises(DiagnosticError, match="overlap"):
        xdsl_ext.function(hoisted(program("memref", between=reading("%i", "%b"))), "f")(x, x, 0, 0)


def test_a_buffer_whose_elements_overlap_stays_in_memory():
    view = "memref<6xi32, strided<[0]>>"
    before = f"%z = memref.reinterpret_cast %a to offset: [0], sizes: [6], strides: [0] : memref<6xi32> to {view}"
    payload = program("memref", before=before).replace("%a[%place]", "%z[%place]")
    payload = payload.replace("memref<6xi32>, vector", f"{view}, vector").replace(
        "i32>, memref<6xi32>", f"i32>, {view}"
    )
    assert not is_hoisted(hoisted(payload))


def test_the_example_in_the_manual():
    page = (Path(__file__).parents[3] / "docs" / "vectorization.md").read_text()
    source, _, shown, *_ = re.findall(r"```mlir\n(.*?)```", page, re.S)
    after = assert_keeps_values(source, "transform-interpreter")
    ops = r"\b(?:vector|scf)\.[a-z_]+ "
    assert re.findall(ops, str(after.body.block.first_op)) == re.findall(ops, shown)


def test_a_vector_leaves_with_the_slice_that_it_is_in():
    steps = """
    %product = transform.structured.match ops{["linalg.matmul"]} in %root : (H) -> H
    %tile, %j, %k = transform.structured.tile_using_for %product tile_sizes [0, 2, 1] : (H) -> (H, H, H)
    transform.structured.vectorize %tile : H
    transform.loop.hoist_loop_invariant_subsets %k : H"""
    payload = named("matmul", "2x3", "3x4", "2x4")
    after = scheduled(payload, steps)
    _, inner = (op for op in after.walk() if op.name == "scf.for")
    assert [str(type) for type in inner.result_types] == ["vector<2x2xi32>"]
    assert_same_values(payload, after)
