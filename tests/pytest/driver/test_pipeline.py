"""A pipeline that fails leaves the module as it was."""

import gc
from dataclasses import dataclass

import pytest
from xdsl.context import Context
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

import xdsl_ext
from xdsl_ext.compat.snapshot import Snapshot
from xdsl_ext.driver.context import installed
from xdsl_ext.driver.pipeline import Pass, parse_passes

TEXT = """
func.func @f(%a: i32, %c: i1) -> i32 {
  %x = arith.addi %a, %a : i32
  %y = arith.addi %a, %a : i32
  %dead = arith.muli %x, %y : i32
  %z = arith.muli %x, %y : i32
  return %z : i32
}
func.func @g(%a: i32) -> i32 {
  cf.br ^next(%a : i32)
^next(%r: i32):
  return %r : i32
}
"""


@dataclass(frozen=True)
class GivesUp(ModulePass):
    name = "gives-up"

    def apply(self, ctx, op):
        op.attributes["touched"] = op.location
        raise PassFailedException("no luck")


@dataclass(frozen=True)
class BreaksDominance(Pass):
    name = "breaks-dominance"

    def run(self, ctx, module):
        block = module.ops.first.body.first_block
        block.insert_op_before(block.detach_op(block.first_op), block.last_op)


@pytest.fixture(autouse=True)
def faulty_passes(monkeypatch):
    for step in (GivesUp, BreaksDominance):
        monkeypatch.setitem(installed().all_passes, step.name, lambda step=step: step)


def state(module):
    ops = list(module.walk())
    return str(module), ops, [[use.operation for use in r.uses] for op in ops for r in op.results]


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("cse,canonicalize,gives-up", "pass 'gives-up' failed: no luck"),
        ("cse,breaks-dominance", "does not dominate this use"),
        ("cse,no-such-pass", "unknown pass 'no-such-pass'"),
    ],
)
def test_failure_restores_the_very_same_ops(pipeline, message):
    module = xdsl_ext.parse(TEXT)
    before = state(module)
    with pytest.raises(xdsl_ext.DiagnosticError, match=message):
        xdsl_ext.run_passes(module, pipeline)
    assert state(module) == before
    assert gc.isenabled()
    xdsl_ext.run_passes(module, "cse")
    assert str(module).count("arith.addi") == 1


def test_our_passes_restore_the_module_when_applied_directly():
    module = xdsl_ext.parse(TEXT)
    before = state(module)
    with pytest.raises(xdsl_ext.DiagnosticError, match="does not dominate"):
        BreaksDominance().apply(Context(), module)
    assert state(module) == before


def test_a_pipeline_takes_one_snapshot(monkeypatch):
    taken, take = [], Snapshot.__init__
    monkeypatch.setattr(Snapshot, "__init__", lambda *args: taken.append(take(*args)))
    xdsl_ext.run_passes(xdsl_ext.parse(TEXT), "inline-scopes,cse,linalg-fuse-elementwise-ops")
    assert len(taken) == 1


def test_parse_names_the_file_and_honours_allow_unregistered():
    text = '\ufeff"demo.op"() : () -> ()'
    with pytest.raises(
        xdsl_ext.DiagnosticError, match=r"^demo\.mlir:1:\d+: error: .*not registered"
    ):
        xdsl_ext.parse(text, name="demo.mlir")
    assert len(xdsl_ext.parse(text, allow_unregistered=True).ops) == 1


def test_options_are_read_as_mlir_writes_them():
    schedule, fusion = parse_passes(
        "transform-interpreter{debug-bind-trailing-args=linalg.matmul,func.func transform-library-paths=../lib/a-1.mlir},"
        "affine-loop-fusion{maximal remarks=1 assume-distinct-arguments=0 compute-tolerance=0.5}"
    )
    assert schedule.debug_bind_trailing_args == ("linalg.matmul", "func.func")
    assert schedule.transform_library_paths == ("../lib/a-1.mlir",)
    assert (fusion.maximal, fusion.remarks, fusion.assume_distinct_arguments) == (True, True, False)
    assert fusion.compute_tolerance == 0.5


@pytest.mark.parametrize("name", ["_0", "_1_2", "_", "a_1_2", "$_3"])
def test_any_value_name_survives_cloning(name):
    for old in ("%x", "%a"):
        module = xdsl_ext.parse(TEXT.replace(old, f"%{name}"))
        assert module.clone().is_structurally_equivalent(module)


@pytest.mark.parametrize(
    "pipeline", ["linalg-fuse-elementwise-ops", "affine-loop-fusion", "transform-interpreter"]
)
@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_a_cycle_of_values_is_refused(kind, pipeline):
    cast = f"{kind}.cast {{}} : {kind}<2xi32> to {kind}<2xi32>"
    module = xdsl_ext.parse(f"%a = {cast.format('%b')}\n%b = {cast.format('%a')}")
    with pytest.raises(xdsl_ext.DiagnosticError, match="depends on a cycle of values"):
        xdsl_ext.run_passes(module, pipeline)
