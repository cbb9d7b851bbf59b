"""Why loops were not fused or reordered, in words."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.effects import declared_effects
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.accesses import Access
from xdsl_ext.analysis.polyhedral.legality import Witness
from xdsl_ext.analysis.polyhedral.search import Rejected
from xdsl_ext.diagnostics import name_of
from xdsl_ext.rewrites.refusal import Refusal


def buffer_name(buffer: SSAValue | None) -> str:
    if buffer is None:
        return "global memory"
    return f"%{buffer.name_hint}" if buffer.name_hint else f"a {buffer.type}"


def explain(anchor: Operation, rejected: Rejected, memory: MemoryAnalysis) -> Refusal:
    if (witness := rejected.witness) is None:
        return Refusal(anchor, str(rejected.reason))
    buffers = witness.first.modref.buffer, witness.second.modref.buffer
    may_alias = None not in buffers and memory.base(buffers[0]) is not memory.base(buffers[1])
    calls = map(memory.obstructing_call, buffers if may_alias else ())
    if call := next(filter(None, calls), None):
        reason = f"{_describe(witness)}, since a call may pass this function buffers that overlap"
        refusal = Refusal(anchor, reason).note(call, "the call")
    else:
        refusal = Refusal(anchor, _describe(witness))
    refusal.note(witness.first.op, "this must come first").note(witness.second.op, "and this after")
    if rejected.reason:
        refusal.note(anchor, f"another way to fuse is legal, but {rejected.reason}")
    return refusal


def forbidden_by(
    at: Operation, witness: Witness, at_once: bool = False, prefix: str = ""
) -> Refusal:
    """For a new order of a nest, in which two accesses would trade places or run at once."""
    reason = _describe(witness, "while" if at_once else "before", "", "another iteration")
    refusal = Refusal(at, f"{prefix}it would break a dependence: {reason}")
    return refusal.note(witness.first.op, "this must come first").note(
        witness.second.op, "and this after"
    )


def _describe(
    witness: Witness,
    when: str = "before",
    of: str = "of the first loop ",
    other: str = "the other loop",
) -> str:
    first, second = witness.first, witness.second
    name = buffer_name(first.modref.buffer)
    if example := witness.example:
        values = (f"{_symbol_name(value)} = {n}" for value, n in example.symbols.items())
        given = f"with {', '.join(values)}, " if example.symbols else ""
        return (
            f"{given}iteration ({_list(example.second)}) {_verb(second)} "
            f"{name}[{_list(example.element)}] {when} iteration ({_list(example.first)}) "
            f"{of}{_verb(first)} it"
        )
    for access in (first, second):
        if declared_effects(access.op) is None:
            target = buffer_name(access.modref.buffer)
            return f"'{name_of(access.op)}' may touch {target}, and so may {other}"
    if first.modref.buffer is not second.modref.buffer:
        return f"{name} and {buffer_name(second.modref.buffer)} may share memory"
    non_affine = first if first.subscripts is None else second
    return f"'{name_of(non_affine.op)}' may touch any element of {name}"


def _symbol_name(value: SSAValue) -> str:
    return f"%{value.name_hint}" if value.name_hint else "a symbol"


def _verb(access: Access) -> str:
    return "writes" if access.modref.writes else "reads"


def _list(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))
