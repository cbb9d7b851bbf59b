"""Whether a structured op gives the same values when its iterations run in another order.

Two iterations matter to each other if they write the same element of an output, or if they
meet in memory some other way. The first kind may trade places when the body only accumulates.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.effects import ALLOC, READ, effects, is_buffer
from xdsl_ext.analysis.indices import as_linear
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.reductions import accumulation
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.refusal import Refusal

_IN_ORDER = ", so the iterations must keep their order"


def output_dependence_loops(model: Structured, output: AffineMap) -> set[int]:
    """The loops in which two iterations that write the same element may differ."""
    forms = filter(None, map(as_linear, output.results))
    fixed = {loop for form in forms if len(form.factors) == 1 for loop in form.factors}
    loops = set(range(model.num_loops)) - fixed
    return loops and {loop for loop in loops if model.static_extents[loop] != 1}


def check(
    model: Structured, nest: Sequence[int], memory: MemoryAnalysis, concurrent: bool = False
) -> None:
    """Refuse to run the loops as `nest`: outermost first, with a tiled loop listed twice."""
    for output, map in enumerate(model.output_maps):
        if not _keeps_order(nest, output_dependence_loops(model, map)) and not _accumulates(
            model, output
        ):
            raise Refusal(
                model.op,
                f"the updates to output #{output} would be reordered, and they may not commute",
            )
    if concurrent or not _keeps_order(nest, range(model.num_loops)):
        check_aliases(model, memory)
        _check_body(model, memory)


def outputs_feeding(model: Structured, output: int) -> list[int]:
    """An output, and those whose old elements may reach it in one iteration or over several."""
    found = [output]
    for target in found:
        others = (other for other in range(len(model.outputs)) if other not in found)
        found += [other for other in others if _feeds(model, other, target)]
    return found


def _feeds(model: Structured, source: int, target: int) -> bool:
    """Once the old element has decided a write, any later read may see it."""
    reached: set[SSAValue] = {model.body.args[len(model.inputs) + source]}
    is_stored = False
    for op in model.body.ops:
        is_reached = any(operand in reached for inner in op.walk() for operand in inner.operands)
        kinds = {effect.kind for effect in effects(op)}
        is_stored |= is_reached and not kinds <= {READ, ALLOC}
        if is_reached or (is_stored and READ in kinds):
            reached.update(op.results)
    return model.yielded[target] in reached


def _keeps_order(nest: Sequence[int], loops: Collection[int]) -> bool:
    order = [loop for loop, _ in groupby(loop for loop in nest if loop in loops)]
    return order == sorted(order)


def _accumulates(model: Structured, output: int) -> bool:
    found = accumulation(model, output)
    return found is not None and found.is_reorderable


def check_aliases(model: Structured, memory: MemoryAnalysis) -> None:
    """Refuse an op on memrefs in which one iteration may touch what another writes."""
    operands, maps = model.operands, model.maps
    for output in range(len(model.inputs), len(operands)):
        if not is_buffer(written := operands[output]):
            continue
        if not memory.assume_injective(written):
            raise Refusal(model.op, f"the elements of operand #{output} may overlap{_IN_ORDER}")
        for other, buffer in enumerate(operands[:output]):
            is_used = is_buffer(buffer) and (other >= len(model.inputs) or model.reads(other))
            in_place = buffer is written and maps[other] == maps[output]
            if in_place and not output_dependence_loops(model, maps[output]):
                continue
            if is_used and not memory.assume_disjoint(buffer, written):
                reason = f"operand #{output} is written and may overlap operand #{other}"
                raise Refusal(model.op, reason + _IN_ORDER)


def _check_body(model: Structured, memory: MemoryAnalysis) -> None:
    outputs = list(filter(is_buffer, model.outputs))
    for kind, target, op in memory.body_effects(model.op):
        if kind is not READ or not all(memory.assume_disjoint(target, out) for out in outputs):
            refusal = Refusal(model.op, f"its body has effects{_IN_ORDER}")
            raise refusal.note(op, "this op has the effect")
