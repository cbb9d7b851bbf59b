"""Running passes on an op that is no module: xDSL's passes need it wrapped in a temporary one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import BlockArgument, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove, SymbolTable

from xdsl_ext.analysis.aliasing import Origin, is_noalias, origin
from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.compat.snapshot import restoring
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.rewrites.cleanup.cse import fingerprint
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure

RunPasses = Callable[[ModuleOp], None]


def run_on_op(
    op: Operation, run: RunPasses, rewriter: PatternRewriter, may_mark: bool
) -> list[Operation]:
    """Run passes on `op`, or leave it as it was if they fail. Returns what became of it.

    With `may_mark`, the passes may mark arguments `llvm.noalias`. The temporary module hides the
    callers from them, so their marks are checked and passed on here.
    """

    def undoing(module: ModuleOp) -> None:
        with restoring(module):
            run(module)

    if not (may_mark and isinstance(op, func.FuncOp | ScopeOp) and op.body.blocks):
        return _run_in_module(op, undoing, rewriter)
    name = op.sym_name.data if isinstance(op, func.FuncOp) else op.name
    conditions, needed = _conditions_for_noalias(op), set[SSAValue]()

    def checked(module: ModuleOp) -> None:
        with restoring(module):
            run(module)
            function = SymbolTable.lookup_symbol(module, name)
            for argument in function.args if isinstance(function, func.FuncOp) else ():
                marks = conditions.get(argument.index, ()) if is_noalias(argument) else ()
                if marks is None:
                    reason = "this pass on an op that may reach the same memory under two names"
                    raise Refusal(op, f"cannot run {reason}")
                needed.update(marks)

    outcome = _run_in_module(op, checked, rewriter)
    mark_noalias(needed, rewriter)
    return outcome


def _run_in_module(op: Operation, run: RunPasses, rewriter: PatternRewriter) -> list[Operation]:
    """Call `run` on a module that is, or stands for, `op`."""
    if isinstance(op, ModuleOp):
        run(op)
    elif isinstance(op, ScopeOp):
        _run_on_scope(op, run, rewriter)
    elif op.has_trait(IsolatedFromAbove, value_if_unregistered=False) and not (
        op.operands or op.results
    ):
        return _run_on_isolated_op(op, run, rewriter)
    else:
        raise Refusal(
            op, "trying to schedule a pass on an operation not marked as 'IsolatedFromAbove'"
        )
    return [op]


def _run_on_isolated_op(
    op: Operation, run: RunPasses, rewriter: PatternRewriter
) -> list[Operation]:
    point, name = InsertPoint.after(op), op.get_attr_or_prop("sym_name")
    op.detach()
    module = ModuleOp([op])
    try:
        run(module)
    finally:
        outcome = [each for each in module.ops if each.get_attr_or_prop("sym_name") == name]
        _unwrap(module, outcome, point, rewriter)
    return outcome


def _conditions_for_noalias(op: func.FuncOp | ScopeOp) -> dict[int, set[SSAValue] | None]:
    """For each buffer argument, the marks that make it distinct; None if no marks do."""
    memory, conditions = MemoryAnalysis(op), dict[int, set[SSAValue] | None]()
    for argument in filter(is_buffer, op.body.blocks[0].args):
        assert isinstance(argument, BlockArgument)
        if isinstance(op, func.FuncOp):
            holds = is_noalias(argument) or memory.assume_noalias(argument)
        else:
            others = list(op.inputs)
            passed = others.pop(argument.index)
            reached = (effect.target for effect in memory.effects(op))
            shared = [x for x in reached if x is None or origin(x) is Origin.GLOBAL]
            holds = memory.assume_injective(passed) and all(
                memory.assume_disjoint(passed, x) for x in (*filter(is_buffer, others), *shared)
            )
        conditions[argument.index] = set(memory.assumed) if holds else None
        memory.assumed.clear()
    return conditions


def _run_on_scope(scope: ScopeOp, run: RunPasses, rewriter: PatternRewriter) -> None:
    body = Rewriter.move_region_contents_to_new_regions(scope.body)
    function = func.FuncOp(scope.name, (scope.operand_types, scope.result_types), body)
    function.location = scope.location
    _change_terminator(body, func.ReturnOp)
    module = ModuleOp([function])
    try:
        run(module)
    finally:
        function = SymbolTable.lookup_symbol(module, scope.name)
        if function is None or len(function.regions[0].blocks) != 1:
            raise DefiniteFailure(error(scope, "the pass did not leave the scope with one block"))
        function.detach()
        function.regions[0].move_blocks(scope.body)
        _change_terminator(scope.body, scf.YieldOp)
        chain = pairwise([scope, *ancestors(scope)])
        host = next((op for op, parent in chain if parent.has_trait(SymbolTable)), scope)
        _unwrap(module, [], InsertPoint.after(host), rewriter)


def _change_terminator(region: Region, make: Callable[..., Operation]) -> None:
    old = region.block.last_op
    assert old is not None
    new = make(*old.operands)
    new.location = old.location
    Rewriter.replace_op(old, new)


def _unwrap(
    module: ModuleOp, wrapped: Sequence[Operation], point: InsertPoint, rewriter: PatternRewriter
) -> None:
    """Empty the module into `point`, with what the passes added unless it is there already."""
    for op in module.ops:
        op.detach()
        if op in wrapped:
            Rewriter.insert_op(op, point)
        elif not _is_already_defined(op, point.block.parent_op()):
            rewriter.insert(op, point)


def _is_already_defined(op: Operation, table: Operation | None) -> bool:
    name = op.get_attr_or_prop("sym_name")
    existing = table and isinstance(name, StringAttr) and SymbolTable.lookup_symbol(table, name)
    return isinstance(existing, Operation) and fingerprint(existing) == fingerprint(op)
