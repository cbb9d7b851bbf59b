"""Starting a schedule: finding its entry point, and what to run it on."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import emit, error, name_of
from xdsl_ext.dialects.transform.base import OPS
from xdsl_ext.dialects.transform.marks import TARGET_TAG
from xdsl_ext.dialects.transform.named import NamedSequenceOp
from xdsl_ext.schedule import rules as rules
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.handles import Payload
from xdsl_ext.schedule.library import Library, sequences_in
from xdsl_ext.schedule.state import State


def run_schedule(
    context: Context,
    module: ModuleOp,
    schedule: ModuleOp,
    entry_point: str = "__transform_main",
    root_tag: str = "",
    bindings: Sequence[str] = (),
    library_paths: Sequence[str] = (),
) -> None:
    """Run a named sequence. A failure of either kind that reaches the top is an error."""
    library = Library()
    for path in library_paths:
        library.load(context, path)
    root = _find_tagged(module, root_tag) if root_tag else module
    state = State(context, root, [_bind(root, binding) for binding in bindings], library)
    try:
        with _stock_ops_converted(module):
            state.run(_find_entry(schedule, entry_point, library).body, state.arguments)
    except SilenceableFailure as failure:
        *others, last = failure.diagnostics
        for diagnostic in others:
            emit(diagnostic)
        raise DefiniteFailure(last) from None


@contextmanager
def _stock_ops_converted(module: ModuleOp) -> Generator[None]:
    """Python code may build a schedule from xDSL's classes. A copy in ours stands in for it."""
    roots = dict.fromkeys(_schedule_around(op) for op in module.walk() if _is_stock(op))
    copies = {root: _converted(root) for root in roots}
    try:
        for root, copy in copies.items():
            _swap(root, copy)
        if copies:
            verify(module)
        yield
    finally:
        for root, copy in copies.items():
            if copy.parent is not None:
                _swap(copy, root)
                copy.erase()


def _is_stock(op: Operation) -> bool:
    return not isinstance(op, OPS.get(op.name, Operation))


def _schedule_around(op: Operation) -> Operation:
    parent = op.parent_op()
    return _schedule_around(parent) if parent is not None and parent.name in OPS else op


def _converted(root: Operation) -> Operation:
    holder = Block([root.clone()])
    for op in filter(_is_stock, list(holder.walk())):
        ours = OPS[op.name].create(
            operands=op.operands,
            result_types=op.result_types,
            properties=op.properties,
            attributes=op.attributes,
            regions=[op.detach_region(region) for region in op.regions],
            location=op.location,
        )
        Rewriter.replace_op(op, ours)
    return holder.detach_op(*holder.ops)


def _swap(old: Operation, new: Operation) -> None:
    Rewriter.insert_op(new, InsertPoint.before(old))
    for before, after in zip(old.results, new.results):
        before.replace_all_uses_with(after)
    old.detach()


def _find_entry(module: ModuleOp, name: str, library: Library) -> NamedSequenceOp:
    named = (sequence for sequence in sequences_in(module) if sequence.sym_name.data == name)
    if (found := next(named, library.definitions.get(name))) is None:
        message = f"could not find a nested named sequence with name: {name}"
        raise DefiniteFailure(error(module, message))
    if library.definitions and found.parent is not None and module.is_ancestor(found):
        library.add(op for op in found.parent.ops if isinstance(op, NamedSequenceOp))
    if (entry := library.definition_of(found)) is None:
        raise DefiniteFailure(error(found, "unresolved external named sequence"))
    if not entry.inputs:
        raise DefiniteFailure(error(entry, "expects the entry point to take the payload root"))
    return entry


def _find_tagged(module: ModuleOp, tag: str) -> Operation:
    wanted = StringAttr(tag)
    tagged = [
        op for op in module.walk(region_first=True) if op.attributes.get(TARGET_TAG) == wanted
    ]
    if not tagged:
        message = f"could not find the operation with {TARGET_TAG}={wanted} attribute"
        raise DefiniteFailure(error(module, message))
    if len(tagged) > 1:
        found = error(tagged[1], f"repeated operation with the target tag '{tag}'")
        raise DefiniteFailure(found.note(tagged[0], "previously seen operation"))
    return tagged[0]


def _bind(root: Operation, binding: str) -> Payload:
    """`name` gives the ops of that name, `^name` their results, and `#1;2` integers."""
    if binding.startswith("#"):
        try:
            return [IntegerAttr(int(text), i64) for text in binding[1:].split(";")]
        except (ValueError, VerifyException):
            message = f"couldn't parse the trailing integer argument {binding[1:]}"
            raise DefiniteFailure(error(root, message)) from None
    ops = [op for op in root.walk(region_first=True) if name_of(op) == binding.removeprefix("^")]
    return [result for op in ops for result in op.results] if binding.startswith("^") else ops
