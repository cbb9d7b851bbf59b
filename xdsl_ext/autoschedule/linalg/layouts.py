"""The steps before any loop is built: removing copies, and adding those that pay."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from xdsl_ext.autoschedule.linalg.nests import ALTERNATIVES
from xdsl_ext.autoschedule.linalg.registers import RegisterTile, accumulators, is_constant
from xdsl_ext.autoschedule.linalg.stages import Stage, stages_in
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.linalg.generic import GenericOp
from xdsl_ext.dialects.linalg.relayout import PackOp
from xdsl_ext.rewrites.elementwise.group import is_copy
from xdsl_ext.rewrites.reshapes import Reshape
from xdsl_ext.schedule.eager import Schedule


def normalize(s: Schedule, function: FuncOp) -> None:
    """Remove what tiling and fusion cannot see through."""
    if not any(map(_hides_elements, function.walk())):
        return
    s.comment("Let each op read through the transposes, broadcasts and reshapes before it.")
    models = (stage.model for stage in stages_in(function) if stage.model and stage.reads)
    if named := [model.op for model in models if not isinstance(model.op, GenericOp)]:
        s.generalize(s.handle_to(named))
    before = list(function.walk())
    fusion = "fuse_elementwise_ops {fuse_named, no_recompute}"
    s.apply_patterns(s.handle_to(function), fusion)
    if list(function.walk()) == before:
        s.undo()  # It is not one of MLIR's, so a script is better without it.
    units = "fold_unit_extent_dims_via_reshapes", "canonicalization", "fold_tensor_empty"
    s.apply_patterns(s.handle_to(function), *units, apply_cse=True)


def _hides_elements(op: Operation) -> bool:
    """Whether it is a reshape or a copy, or makes a mask that is better not stored."""
    if (stage := Stage.of(op)) is None:
        return isinstance(op, Reshape)
    return stage.has_bits or bool(stage.model and stage.reads and is_copy(stage.model))


def pack_panels(s: Schedule, function: FuncOp, machine: Machine) -> None:
    """Copy each factor that gains by it into panels, in the order in which a kernel reads them."""
    for stage in (stage for stage in stages_in(function) if stage.reductions):
        layouts: dict[tuple[int, int] | None, RegisterTile | None] = {}
        for option in accumulators(stage, machine, may_pack=True):
            tile = option if isinstance(option, RegisterTile) and option.packs else None
            layouts.setdefault(tile and (tile.column, tile.width), tile)
        options = list(layouts.values())[:ALTERNATIVES]
        if options and (tile := s.choose(f"layout of {stage}", options)):
            with s.attempt():
                _pack(s, stage, tile)
    packs = [op for op in function.walk() if isinstance(op, PackOp)]
    if any(is_constant(pack.source) for pack in packs):
        s.comment("Pack the constants now, once and for all.")
        s.apply_patterns(s.handle_to(function), "fold_constant_packs")
    if packs:
        s.comment("A fill needs no packing.")
        s.apply_patterns(s.handle_to(function), "canonicalization")


def _pack(s: Schedule, stage: Stage, tile: RegisterTile) -> None:
    s.comment(
        f"Pack {stage} into panels {tile.width} wide along loop {tile.column}, so that a register "
        "tile reads consecutive vectors."
    )
    sizes = [tile.width * (loop == tile.column) for loop in range(len(stage.extents))]
    packed = s.pack(s.handle_to(stage.op), sizes)
    for position, access in enumerate(stage.inputs):
        if tile.column not in access.loops:
            continue
        # A panel has all the steps of the reduction, in their old order, which is quickest to copy.
        keys = [
            (any(loop in stage.reductions for loop in each), tile.column in each)
            for each in access.subscripts
        ]
        outer = sorted(range(len(keys)), key=keys.__getitem__)
        if outer != sorted(outer):
            pack = s.get_producer_of_operand(packed, position)
            packed, *_ = s.pack_transpose(pack, packed, outer_perm=outer)
