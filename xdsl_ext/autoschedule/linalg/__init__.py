"""Scheduling linalg on tensors: normalise, choose layouts, build loop nests, and vectorise."""

from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from xdsl_ext.autoschedule.linalg.layouts import normalize, pack_panels
from xdsl_ext.autoschedule.linalg.nests import Nests
from xdsl_ext.autoschedule.linalg.stages import Stage, stages_in
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.softmax import SoftmaxOp
from xdsl_ext.schedule.eager import Schedule

_LARGEST_VECTOR = 1000
"""In lanes. An op that is larger was left whole, and is better off as loops."""


def schedule_linalg(s: Schedule, function: FuncOp, machine: Machine) -> None:
    for op in [op for op in function.walk() if isinstance(op, SoftmaxOp) and op.results]:
        with s.attempt():
            s.comment("A softmax is two reductions and two elementwise ops.")
            s.decompose_interface(s.handle_to(op))
    if not stages_in(function):
        return
    normalize(s, function)
    pack_panels(s, function, machine)
    for block in function.body.blocks:
        Nests(s, machine).build(block)
    _vectorize(s, function)
    _keep_in_registers(s, function)


def _vectorize(s: Schedule, function: FuncOp) -> None:
    s.comment("Make the shapes of the tiles static, and turn their ops into vector ops.")
    s.apply_patterns(s.handle_to(function), "canonicalization", "fold_tensor_empty")
    models = filter(None, map(Structured.of, function.walk()))
    if all(_is_tile(model.op) for model in models if None not in model.static_extents):
        s.vectorize_children_and_apply_patterns(s.handle_to(function), nd_extract=True)
    else:
        for stage in (each for each in stages_in(function) if not each.dynamic):
            with s.attempt():
                if _is_tile(stage.op):
                    s.vectorize(s.handle_to(stage.op), nd_extract=True)
    for stage in (each for each in stages_in(function) if each.dynamic):
        with s.attempt():
            if stage.model and stage.model.reduction_loops and _is_tile(stage.op):
                s.comment(f"Mask the last rows of {stage}.")
                s.vectorize(s.handle_to(stage.op), stage.extents)


def _is_tile(op: Operation) -> bool:
    stage = Stage.of(op)
    return stage is not None and not stage.has_bits and stage.size <= _LARGEST_VECTOR


def _keep_in_registers(s: Schedule, function: FuncOp) -> None:
    s.comment("Pass values from op to op, and from step to step, in registers.")
    patterns = "fold_tensor_subset_ops_into_vector_transfers", "canonicalization"
    s.apply_patterns(s.handle_to(function), *patterns, apply_cse=True)
    if any(isinstance(op, scf.ForOp) for op in function.walk()):
        s.hoist_loop_invariant_subsets(s.match("scf.for", within=s.handle_to(function)))
    lowering = "lower_contraction lowering_strategy = outerproduct"
    s.apply_patterns(s.handle_to(function), lowering, "canonicalization")
