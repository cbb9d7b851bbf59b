"""xDSL's PDL matcher, with what schedules also use: ranges, unregistered ops, typed attributes."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import pdl
from xdsl.interpreters.pdl import PDLMatcher
from xdsl.ir import Operation, OpResult, SSAValue, TypedAttribute

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.schedule.failures import DefiniteFailure


class _Matcher(PDLMatcher):
    def _bind(self, variable: SSAValue, found: Any) -> bool:
        return self.matching_context.setdefault(variable, found) == found

    def match_operation(
        self, ssa_val: SSAValue, pdl_op: pdl.OperationOp, xdsl_op: Operation
    ) -> bool:
        attributes = zip(pdl_op.attributeValueNames, pdl_op.attribute_values, strict=True)
        return (
            (pdl_op.opName is None or pdl_op.opName.data == name_of(xdsl_op))
            and self._bind(ssa_val, xdsl_op)
            and all(self._match(v, xdsl_op.get_attr_or_prop(name.data)) for name, v in attributes)
            and self._match_list(pdl_op.operand_values, tuple(xdsl_op.operands))
            and self._match_list(pdl_op.type_values, tuple(xdsl_op.result_types))
        )

    def _match_list(self, variables: Sequence[SSAValue], found: tuple[Any, ...]) -> bool:
        """A range among the variables takes what the others leave."""
        for position, variable in enumerate(variables):
            if isinstance(variable.type, pdl.RangeType):
                end = len(found) - (len(variables) - position - 1)
                if end < position:
                    return False
                found = (*found[:position], found[position:end], *found[end:])
        return len(variables) == len(found) and all(map(self._match, variables, found))

    def _match(self, variable: SSAValue, found: Any) -> bool:
        match op := variable.owner:
            case pdl.TypeOp():
                return self.match_type(variable, op, found)
            case pdl.OperandOp():
                return self.match_operand(variable, op, found)
            case pdl.AttributeOp():
                has_type = op.value_type is None or (
                    isinstance(found, TypedAttribute)
                    and self._match(op.value_type, found.get_type())
                )
                fits = found is not None and op.value in (None, found) and has_type
            case pdl.TypesOp():
                fits = op.constantTypes is None or op.constantTypes.data == found
            case pdl.OperandsOp():
                types = tuple(value.type for value in found)
                fits = op.value_type is None or self._match(op.value_type, types)
            case pdl.ResultOp():
                fits = self._is_result(op.parent_, (found,), op.index.value.data)
            case pdl.ResultsOp():
                values = found if isinstance(variable.type, pdl.RangeType) else (found,)
                index = None if op.index is None else op.index.value.data
                fits = self._is_result(op.parent_, values, index)
            case _:
                fits = False
        return fits and self._bind(variable, found)

    def _is_result(self, parent: SSAValue, values: Sequence[SSAValue], index: int | None) -> bool:
        """Whether `values` are one result, or all results, of an op that matches `parent`."""
        if not values or not isinstance(owner := values[0].owner, Operation):
            return False
        wanted = owner.results if index is None else owner.results[index : index + 1]
        assert isinstance(parent.owner, pdl.OperationOp)
        return tuple(wanted) == tuple(values) and self.match_operation(parent, parent.owner, owner)


def compile_pattern(pattern: pdl.PatternOp) -> Callable[[Operation], bool]:
    """The test of whether the pattern matches with a given op as its root."""
    rewrite = pattern.body.block.last_op
    root = rewrite.root if isinstance(rewrite, pdl.RewriteOp) else None
    if root is None or not isinstance(described := root.owner, pdl.OperationOp):
        raise DefiniteFailure(
            error(pattern, "expected the pattern to name its root in 'pdl.rewrite'")
        )
    reached: set[Operation] = {described}
    for op in reversed(pattern.body.block.ops):
        if op in reached:
            reached.update(value.owner for value in op.operands if isinstance(value, OpResult))
    for op in pattern.body.ops:
        if isinstance(op, pdl.ApplyNativeConstraintOp):
            raise DefiniteFailure(error(op, "native PDL constraints are not supported"))
        if isinstance(op, pdl.OperationOp) and op not in reached:
            raise DefiniteFailure(error(op, "PDL patterns with several roots are not supported"))
    return lambda candidate: _Matcher().match_operation(root, described, candidate)
