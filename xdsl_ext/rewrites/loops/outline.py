"""Moving an op into a function of its own."""

from dataclasses import dataclass
from itertools import chain, count

from xdsl.dialects import func
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import ConstantLike, IsTerminator, SymbolOpInterface, SymbolTable

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Outlining:
    op: Operation
    name: str

    def apply(self, rewriter: PatternRewriter) -> tuple[func.FuncOp, func.CallOp]:
        """Constants are copied into the function; other values from outside become arguments."""
        op, host = self.op, _host(self.op)
        used = list(dict.fromkeys(value for _, value in outside_uses(op)))
        passed = [value for value in used if not _is_constant(value)]
        body = Block(arg_types=[value.type for value in passed])
        values: dict[SSAValue, SSAValue] = dict(zip(passed, body.args, strict=True))
        for value, argument in values.items():
            argument.name_hint = value.name_hint
        body.add_ops(
            v.op.clone(values) for v in used if isinstance(v, OpResult) and v not in values
        )
        name = _unused_name(self.name, host)
        function = func.FuncOp(name, (body.arg_types, op.result_types), Region(body))
        IndexBuilder(rewriter, InsertPoint.before(host), op.location).insert(function)
        builder = IndexBuilder.before(op, rewriter)
        call = builder.insert(func.CallOp(name, passed, op.result_types))
        for old, new in zip(op.results, call.results, strict=True):
            new.name_hint = old.name_hint
            rewriter.replace_all_uses_with(old, new)
        # The op is moved and not copied, since it may hold the call of an earlier outlining.
        op.detach()
        body.add_op(op)
        for inner in op.walk():
            inner.operands = [values.get(value, value) for value in inner.operands]
        builder.at(InsertPoint.at_end(body)).insert(func.ReturnOp(*op.results))
        return function, call


def plan_outlining(op: Operation, name: str) -> Outlining:
    if len(op.regions) != 1 or op.has_trait(IsTerminator, value_if_unregistered=False):
        raise Refusal(op, "failed to outline: expected an op with one region, such as a loop")
    if _host(op) is op:
        raise Refusal(op, "failed to outline: the op is not inside a function")
    return Outlining(op, name)


def _host(op: Operation) -> Operation:
    """The op around `op` that is a direct child of a symbol table."""
    while (parent := op.parent_op()) and not parent.has_trait(
        SymbolTable, value_if_unregistered=False
    ):
        op = parent
    return op


def _is_constant(value: SSAValue) -> bool:
    owner = value.owner
    return isinstance(owner, Operation) and owner.has_trait(
        ConstantLike, value_if_unregistered=False
    )


def _unused_name(name: str, host: Operation) -> str:
    assert host.parent is not None
    symbols = ((op, op.get_trait(SymbolOpInterface)) for op in host.parent.ops)
    taken = {attr.data for op, trait in symbols if trait and (attr := trait.get_sym_attr_name(op))}
    return next(n for n in chain([name], (f"{name}_{k}" for k in count())) if n not in taken)
