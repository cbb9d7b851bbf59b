"""The rules of the ops that give structured ops padded or copied operands."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import cast

from xdsl.dialects import affine, tensor, ub
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, StringAttr, TensorType
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.exceptions import ParseError, VerifyException

from xdsl_ext.analysis.effects import has_fixed_body
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.transform import padding as ops
from xdsl_ext.dialects.transform.packing import entries
from xdsl_ext.rewrites.cleanup.extremes import simplify_extreme
from xdsl_ext.rewrites.layout.accumulators import plan_accumulator_hoisting
from xdsl_ext.rewrites.layout.destinations import to_destination_style
from xdsl_ext.rewrites.layout.hoisting import enclosing_loops, plan_pad_hoisting
from xdsl_ext.rewrites.layout.img2col import plan_img2col
from xdsl_ext.rewrites.layout.padding import CopyBack, Goal, plan_padding
from xdsl_ext.rewrites.layout.patterns import DECOMPOSE_PADS
from xdsl_ext.rewrites.layout.promotion import Allocator, plan_promotion, promote_tensor
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, pattern_set, rule, rule_per_target, targets_of
from xdsl_ext.schedule.sizes import shared_sizes
from xdsl_ext.schedule.state import State


def _parsed(text: str, type: Attribute, state: State) -> Attribute | None:
    """A float may also be as Python writes it, such as "-inf" or "1"."""
    if isinstance(type, AnyFloat):
        with suppress(ValueError, OverflowError):
            return FloatAttr(float(text), type)
    with suppress(ParseError, VerifyException):
        return Parser(state.context, text if ":" in text else f"{text} : {type}").parse_attribute()
    return None


def _padding_values(
    op: ops.PadOp | ops.PadTilingInterfaceOp, target: Operation, state: State
) -> dict[int, Attribute]:
    """By operand. Poison leaves the choice open."""
    values: dict[int, Attribute] = {}
    for position, (operand, value) in enumerate(zip(target.operands, op.padding_values or ())):
        type = element_type_of(operand)
        constant = _parsed(value.data, type, state) if isinstance(value, StringAttr) else value
        if isinstance(constant, IntegerAttr | FloatAttr) and constant.type == type:
            values[position] = constant
        elif not isinstance(constant, ub.PoisonAttr):
            wanted = "that parses to" if isinstance(value, StringAttr) else "value of type"
            raise Refusal(target, f"expects a padding {wanted} '{type}', got {value}")
    return values


@rule(ops.PadOp)
def pad(op: ops.PadOp, state: State) -> Results:
    loops, flags = ops.numbers_in(op.padding_dimensions), ops.numbers_in(op.nofold_flags)
    multiples = dict(zip(loops, shared_sizes(op, op.multiples, state) or [1] * len(loops)))
    goal = Goal.MULTIPLE if op.use_prescribed_tensor_shapes else Goal.MULTIPLE_OF_BOUND
    nofold = [position for position, flag in enumerate(flags) if flag]
    return _pad_all(op, state, multiples, goal, cast(CopyBack, op.copy_back_op.data), nofold)


@rule(ops.PadTilingInterfaceOp)
def pad_domain(op: ops.PadTilingInterfaceOp, state: State) -> Results:
    sizes = enumerate(shared_sizes(op, op.sizes, state))
    goal = Goal.MULTIPLE if op.pad_to_multiple_of else Goal.AT_LEAST
    return _pad_all(op, state, {loop: n for loop, n in sizes if n != 0}, goal, "none")[:2]


def _pad_all(
    op: ops.PadOp | ops.PadTilingInterfaceOp,
    state: State,
    sizes: Mapping[int, Mixed],
    goal: Goal,
    copy_back: CopyBack,
    nofold: Collection[int] = (),
) -> list[list[Operation]]:
    """Returns the new ops, the pads and the copies."""
    plans = [
        plan_padding(target, sizes, goal, _padding_values(op, target, state), nofold)
        for target in targets_of(op, state, Structured.of, "expected LinalgOp target", "target op")
    ]
    padded = [plan.apply(state.rewriter, copy_back) for plan in plans]
    pads = [op for each in padded for op in each.pads]
    return [[each.op for each in padded], pads, [op for each in padded for op in each.copies]]


@rule_per_target(ops.HoistPadOp)
def hoist_pad(op: ops.HoistPadOp, target: Operation, state: State) -> Results:
    if not isinstance(target, tensor.PadOp):
        raise Refusal(target, "transform applied to the wrong op kind")
    count, order = op.num_loops.value.data, entries(op.transpose)
    leaves_one = min(count, len(enclosing_loops(target))) == 1 and not order
    plan = plan_accumulator_hoisting(target) if leaves_one else None
    return [[(plan or plan_pad_hoisting(target, count, order)).apply(state.rewriter)]]


@rule(ops.BuildPackingLoopNestOp)
def build_packing_loop_nest(op: ops.BuildPackingLoopNestOp, state: State) -> Results:
    match state.ops(op.target), state.ops(op.loop):
        case [tensor.PadOp() as pad], [loop] if loop in (loops := enclosing_loops(pad)):
            count = next(n for n, each in enumerate(loops, 1) if each is loop)
            table = plan_pad_hoisting(pad, count, entries(op.transpose)).build_table(state.rewriter)
            return [table.loops[:1] or [table.pad]]
        case [_], [_]:
            message = "requires a 'tensor.pad' and an 'scf.for' that lies directly around it"
        case pads, loops:
            found = f"got {len(pads)} and {len(loops)}"
            message = f"requires exactly one target and one loop handle ({found})"
    raise DefiniteFailure(error(op, message))


@rule_per_target(ops.PromoteOp)
def promote(op: ops.PromoteOp, target: Operation, state: State) -> Results:
    if op.mapping:
        raise DefiniteFailure(error(op, "a GPU mapping is not supported"))
    if not Structured.of(target):
        raise Refusal(target, "transform applied to the wrong op kind")
    everything, flags = range(len(target.operands)), ops.numbers_in(op.use_full_tile_buffers)
    full = [n for n in everything if (flags[n] if n < len(flags) else op.use_full_tiles_by_default)]
    operands = ops.numbers_in(op.operands_to_promote) or everything
    plan = plan_promotion(target, operands, full, bool(op.use_original_subview_size))
    alignment = op.alignment.value.data if op.alignment else None
    return [
        [plan.apply(state.rewriter, Allocator(bool(op.use_alloca), alignment, op.memory_space))]
    ]


@rule(ops.PromoteTensorOp)
def promote_tensors(op: ops.PromoteTensorOp, state: State) -> Results:
    for value in (values := state.values(op.tensor)):
        if not isinstance(value.type, TensorType):
            raise SilenceableFailure(error(op, f"non-tensor type: '{value.type}'"))
        if isinstance(value.owner, Operation) and has_fixed_body(value.owner.parent_op()):
            raise Refusal(value.owner, "no op can be put beside this one")
    return [[promote_tensor(value, op.memory_space, state.rewriter) for value in values]]


@rule_per_target(ops.ConvertConv2DToImg2ColOp)
def img2col(op: ops.ConvertConv2DToImg2ColOp, target: Operation, state: State) -> Results:
    return [[new] for new in plan_img2col(target).apply(state.rewriter)]


@rule_per_target(ops.RewriteInDestinationPassingStyleOp)
def destination_style(op: Operation, target: Operation, state: State) -> Results:
    return [[to_destination_style(target, state.rewriter)]]


@rule(ops.SimplifyMinMaxAffineOpsOp)
def simplify_min_max(op: ops.SimplifyMinMaxAffineOpsOp, state: State) -> Results:
    extremes: list[affine.MinOp | MaxOp] = []
    for target in state.ops(op.target):
        if not isinstance(target, affine.MinOp | MaxOp):
            found = error(op, "target must be affine.min or affine.max")
            raise DefiniteFailure(found.note(target, "target op"))
        extremes.append(target)
    if extremes and not sum(simplify_extreme(target, state.rewriter) for target in extremes):
        message = "the transform failed to simplify any of the target operations"
        raise SilenceableFailure(error(op, message))


@pattern_set(ops.DecomposePadPatternsOp)
def decompose_pad(op: ops.DecomposePadPatternsOp) -> list[RewritePattern]:
    return [DECOMPOSE_PADS]
