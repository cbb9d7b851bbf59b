"""Scheduling linalg on tensors: normalise, choose layouts, build loop nests, and vectorise."""

from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp

from xdsl_ext.autoschedule.linalg.layouts import normalize, pack_panels
from xdsl_ext.autoschedule.linalg.nests import Nests
from xdsl_ext.autoschedule.linalg.stages import Stage, stages_in
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.softmax import SoftmaxOp
from xdsl_ext.schedule.eager import Schedule

_LARGEST_VECTOR = 1000
"""In lanes. An op that is larger was left whole, and is better off as loops."""


def schedule_linalg(schedule: Schedule, function: FuncOp, machine: Machine) -> None:
    if not any(
        Stage.of(op) or (isinstance(op, SoftmaxOp) and op.results) for op in function.walk()
    ):
        return
    normalize(schedule, function)
    pack_panels(schedule, function, machine)
    for block in function.body.blocks:
        Nests(schedule, machine).build(block)
    _vectorize(schedule, function)


def _vectorize(s: Schedule, function: FuncOp) -> None:
    s.comment("Make the shapes of the tiles static, and turn their ops into vector ops.")
    s.apply_patterns(s.handle_to(function), "canonicalization", "fold_tensor_empty")
    models = [model for op in function.walk() if (model := Structured.of(op))]
    if all(map(_is_tile, models)):
        s.vectorize_children_and_apply_patterns(s.handle_to(function), nd_extract=True)
    else:
        for model in filter(_is_tile, models):
            with s.attempt():
                s.vectorize(s.handle_to(model.op), nd_extract=True)
    for stage in stages_in(function):
        if stage.model and stage.model.reduction_loops and stage.dynamic and _is_small(stage):
            with s.attempt():
                s.comment(f"Mask the last rows of {stage}.")
                s.vectorize(s.handle_to(stage.op), stage.extents)
    s.comment("Pass values from op to op, and from step to step, in registers.")
    patterns = "fold_tensor_subset_ops_into_vector_transfers", "canonicalization"
    s.apply_patterns(s.handle_to(function), *patterns, apply_cse=True)
    if any(isinstance(op, scf.ForOp) for op in function.walk()):
        s.hoist_loop_invariant_subsets(s.match("scf.for", within=s.handle_to(function)))
    lowering = "lower_contraction lowering_strategy = outerproduct"
    s.apply_patterns(s.handle_to(function), lowering, "canonicalization")


def _is_tile(model: Structured) -> bool:
    """Or else has a dynamic shape, and stays as it is."""
    stage = Stage.of(model.op)
    return stage is not None and (bool(stage.dynamic) or _is_small(stage))


def _is_small(stage: Stage) -> bool:
    return stage.points() <= _LARGEST_VECTOR
