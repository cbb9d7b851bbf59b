"""Whether a structured op gives the same values when its iterations run in another order.

Two iterations matter to each other if they write the same element of an output, or if they
meet in memory some other way. The first kind may trade places when the body only accumulates.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.effects import ALLOC, READ, is_buffer
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.layouts import overlaps_itself
from xdsl_ext.rewrites.tiling.linear import as_linear
from xdsl_ext.rewrites.tiling.memory import Surroundings, inner_effects, is_opaque

_IN_ORDER = ", so the iterations must keep their order"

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
        surroundings = Surroundings(model.op)
        _check_aliases(model, surroundings)
        _check_body(model, surroundings)


def outputs_behind(model: Structured, output: int) -> list[int]:
    """An output, and those whose old elements may reach it in one iteration or over several."""
    found = [output]
    for target in found:
        others = (other for other in range(len(model.outputs)) if other not in found)
        found += [other for other in others if _feeds(model, other, target)]
    return found


def _feeds(model: Structured, source: int, target: int) -> bool:
    reached: set[SSAValue] = {model.body.args[len(model.inputs) + source]}
    for op in model.body.ops:
        if any(operand in reached for inner in op.walk() for operand in inner.operands):
            reached.update(op.results)
    return model.yielded[target] in reached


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


def _check_aliases(model: Structured, surroundings: Surroundings) -> None:
    operands, maps = model.operands, model.maps
    for output in range(len(model.inputs), len(operands)):
        if not is_buffer(written := operands[output]):
            continue
        if overlaps_itself(written):
            raise Refusal(model.op, f"the elements of operand #{output} may overlap{_IN_ORDER}")
        for other, buffer in enumerate(operands[:output]):
            is_used = is_buffer(buffer) and (other >= len(model.inputs) or model.reads(other))
            in_place = buffer is written and maps[other] == maps[output]
            if in_place and not revisiting(model, maps[output]):
                continue
            if is_used and surroundings.may_overlap(buffer, written):
                reason = f"operand #{output} is written and may overlap operand #{other}"
                raise Refusal(model.op, reason + _IN_ORDER)


def _check_body(model: Structured, surroundings: Surroundings) -> None:
    outputs = list(filter(is_buffer, model.outputs))
    for kind, target, op in inner_effects(model.op):
        if target is None:
            harmless = is_opaque(op) and not surroundings.has_variables
        else:
            overlaps = (surroundings.may_overlap(target, output) for output in outputs)
            harmless = kind in (READ, ALLOC) and not any(overlaps)
        if not harmless:
            refusal = Refusal(model.op, f"its body has effects{_IN_ORDER}")
            raise refusal.note(op, "this op has the effect")
