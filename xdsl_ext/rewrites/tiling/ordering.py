"""Whether a structured op gives the same values when its iterations run in another order.

Two iterations matter to each other if they write the same element of an output, or if they
meet in memory some other way. The first kind may trade places when the body only accumulates.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from xdsl.dialects import memref
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.aliasing import may_alias
from xdsl_ext.analysis.effects import ALLOC, READ, effects, is_buffer
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.indices import at_most
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.slices import box_of
from xdsl_ext.rewrites.tiling.windows import as_linear

# Updates of one family commute with each other, up to the rounding of floats.
_FAMILIES = {
    f"arith.{name}": names
    for names in (
        *("addi subi", "addf subf", "muli", "mulf", "andi", "ori", "xori"),
        *("maxsi", "maxui", "maximumf", "maxnumf", "minsi", "minui", "minimumf", "minnumf"),
    )
    for name in names.split()
} | {"complex.add": "complex.add", "complex.mul": "complex.mul"}


def revisiting(model: Structured, output: AffineMap) -> set[int]:
    """The loops in which two iterations that write the same element may differ."""
    forms = filter(None, map(as_linear, output.results))
    fixed = {loop for form in forms if len(form.factors) == 1 for loop in form.factors}
    loops = set(range(model.num_loops)) - fixed
    return loops and {loop for loop in loops if model.static_extents[loop] != 1}


def check(model: Structured, nest: Sequence[int], concurrent: bool = False) -> None:
    """Refuse to run the loops as `nest`: outermost first, with a tiled loop listed twice."""
    for output, map in enumerate(model.output_maps):
        if not _keeps_order(nest, revisiting(model, map)) and not _accumulates(model, output):
            raise Refusal(
                model.op,
                f"the updates to output #{output} would be reordered, and they may not commute",
            )
    if concurrent or not _keeps_order(nest, range(model.num_loops)):
        _check_aliases(model)
        _check_body(model)


def feeds(model: Structured, source: int, target: int) -> bool:
    """Whether the element of operand `source` may affect what is yielded for operand `target`."""
    reached: set[SSAValue] = {model.body.args[source]}
    for op in model.body.ops:
        if any(operand in reached for inner in op.walk() for operand in inner.operands):
            reached.update(op.results)
    return model.yielded[target - len(model.inputs)] in reached


def _keeps_order(nest: Sequence[int], loops: Collection[int]) -> bool:
    order = [loop for loop, _ in groupby(loop for loop in nest if loop in loops)]
    return order == sorted(order)


def _accumulates(model: Structured, output: int) -> bool:
    """Whether the old element passes through commuting updates to the yield, and nowhere else."""
    value: SSAValue = model.body.args[len(model.inputs) + output]
    families: set[str] = set()
    while use := value.get_unique_use():
        op = use.operation
        if op is model.body.last_op:
            return use.index == output and len(families) <= 1
        if op.name not in _FAMILIES or (op.name.startswith("arith.sub") and use.index != 0):
            return False
        families.add(_FAMILIES[op.name])
        value = op.results[0]
    return False


def _check_aliases(model: Structured) -> None:
    operands, maps = model.operands, model.maps
    for output in range(len(model.inputs), len(operands)):
        for other in range(output) if is_buffer(operands[output]) else ():
            a, b = operands[other], operands[output]
            unused = other < len(model.inputs) and not model.reads(other)
            if unused or not is_buffer(a) or not may_alias(a, b) or _are_apart(a, b):
                continue
            if a is not b or maps[other] != maps[output] or revisiting(model, maps[output]):
                raise Refusal(
                    model.op,
                    f"operand #{output} is written and may overlap operand #{other}, "
                    "so the iterations must keep their order",
                )


def _are_apart(a: SSAValue, b: SSAValue) -> bool:
    """Whether two buffers lie in subviews of one buffer that share no element."""
    return any(
        x.source is y.source
        and any(
            at_most(1, p.stride)
            and at_most(1, q.stride)
            and at_most(p.offset + (p.size - 1) * p.stride + 1, q.offset)
            for spans in zip(box_of(x), box_of(y), strict=True)
            for p, q in (spans, reversed(spans))
        )
        for x in _subviews(a)
        for y in _subviews(b)
    )


def _subviews(buffer: SSAValue) -> list[memref.SubviewOp]:
    op = buffer.owner
    return [op, *_subviews(op.source)] if isinstance(op, memref.SubviewOp) else []


def _check_body(model: Structured) -> None:
    outputs = [output for output in model.outputs if is_buffer(output)]
    for kind, target, op in (effect for inner in model.body.ops for effect in effects(inner)):
        if target is None:
            harmless = not _has_variables(model.op)
        else:
            harmless = kind in (READ, ALLOC) and not any(may_alias(target, o) for o in outputs)
        if not harmless:
            reason = "its body has effects on memory, so the iterations must keep their order"
            raise Refusal(model.op, reason).note(op, "this op has the effect")


def _has_variables(op: Operation) -> bool:
    """Whether the module holds state that a call could reach without being handed a buffer."""
    module = op
    while module.name != "builtin.module" and (parent := module.parent_op()):
        module = parent
    return any(
        symbol.name.endswith(".global") and "constant" not in symbol.properties
        for symbol in module.regions[0].ops
    )
