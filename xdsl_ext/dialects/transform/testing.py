"""The `transform.test_*` ops, which exercise the interpreter rather than improve a payload."""

from xdsl.dialects.builtin import I32, I64, IntegerAttr, StringAttr, UnitAttr, i32, i64
from xdsl.dialects.transform import TransformOpHandleType, TransformParamHandleType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    operand_def,
    opt_attr_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_result_def,
)
from xdsl.utils.hints import isa

from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    Consumes,
    Matcher,
    TargetedOp,
    TransformOp,
    transform_attribute,
    transform_op,
)
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.syntax import flag, string
from xdsl_ext.dialects.transform.types import (
    ANY_OP,
    ANY_PARAM,
    ANY_VALUE,
    AnyHandle,
    OpHandle,
    OpOrValueHandle,
    Param,
    Restricted,
    ValueHandle,
)


@transform_attribute
class TestDialectOpType(TransformOpHandleType, Restricted):
    """A handle to ops of the `test` dialect."""

    name = "transform.test_dialect_op"

    def misfit(self, entry: Operation | SSAValue | Attribute) -> str | None:
        if not (isinstance(entry, Operation) and name_of(entry).startswith("test.")):
            return "expected the payload operation to belong to the 'test' dialect"


@transform_attribute
class TestDialectParamType(TransformParamHandleType, Restricted):
    """A parameter of `i32` constants."""

    name = "transform.test_dialect_param"

    def misfit(self, entry: Operation | SSAValue | Attribute) -> str | None:
        if not isa(entry, IntegerAttr[I32]):
            return "expected the parameter to be a i32 integer attribute"


@transform_op
class RemarkOp(TransformOp):
    """Emits a remark with its message. Consumes nothing, returns nothing, and never fails."""

    name = "transform.test_transform_op"

    message = opt_attr_def(StringAttr)

    assembly_format = "($message^)? attr-dict"

    def __init__(self, message: str | None = None):
        super().__init__(attributes={"message": string(message)})


@transform_op
class ConsumeOp(TransformOp):
    """Consumes one handle or two.

    It returns nothing, and fails only the checks on consumption, which `allow_repeated_handles`
    relaxes.
    """

    name = "transform.test_consume_operand"

    allow_repeated_handles = opt_prop_def(UnitAttr)
    first = operand_def(OpOrValueHandle)
    second = opt_operand_def(OpHandle)

    traits = traits_def(Consumes("first", "second"))

    assembly_format = "$first (`,` $second^)? attr-dict `:` type($first) (`,` type($second)^)?"

    def __init__(
        self, first: SSAValue, second: SSAValue | None = None, *, allow_repeats: bool = False
    ):
        super().__init__(
            operands=[first, second], properties={"allow_repeated_handles": flag(allow_repeats)}
        )

    def allows_aliases(self) -> bool:
        return self.allow_repeated_handles is not None


@transform_op
class ConsumeEachOp(TargetedOp):
    """Consumes its ops one by one.

    It returns nothing, and fails definitely if an op comes after its ancestor.
    """

    name = "transform.test_consume_operand_each"

    traits = traits_def(Consumes("target"))

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class MixedSuccessOp(TargetedOp):
    """Fails silenceably on each op without the attribute `target_me`.

    Consumes `target`, and returns nothing.
    """

    name = "transform.test_mixed_success_and_silenceable"

    traits = traits_def(Consumes("target"))

    assembly_format = "$target attr-dict `:` type($target)"


class OpKindOp(TransformOp):
    op_kind = prop_def(StringAttr)
    target = operand_def(OpHandle)

    assembly_format = "$target `,` $op_kind attr-dict `:` type($target)"

    def __init__(self, target: SSAValue, op_kind: str):
        super().__init__(operands=[target], properties={"op_kind": StringAttr(op_kind)})


@transform_op
class ConsumeOfKindOp(OpKindOp):
    """Emits a remark if its one op has the given name, and otherwise fails silenceably.

    Consumes `target`, and returns nothing.
    """

    name = "transform.test_consume_operand_of_op_kind_or_fail"

    traits = traits_def(Consumes("target"))


@transform_op
class SucceedIfKindOp(OpKindOp):
    """Fails silenceably unless its one op has the given name.

    Consumes nothing, and returns nothing.
    """

    name = "transform.test_succeed_if_operand_of_op_kind"

    traits = traits_def(Matcher())


@transform_op
class RemarkAndEraseOp(TransformOp):
    """Emits a remark and erases its ops, whatever they do.

    Consumes `target`, and returns nothing. Fails silenceably at an op that is in use, and after
    erasing if `fail_after_erase` is set.
    """

    name = "transform.test_emit_remark_and_erase_operand"

    remark = prop_def(StringAttr)
    fail_after_erase = opt_prop_def(UnitAttr)
    target = operand_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target `,` $remark attr-dict `:` type($target)"

    def __init__(self, target: SSAValue, remark: str, *, fail_after_erase: bool = False):
        super().__init__(
            operands=[target],
            properties={"remark": StringAttr(remark), "fail_after_erase": flag(fail_after_erase)},
        )


@transform_op
class SelfOrForwardOp(TransformOp):
    """Returns its operand or, without one, a handle to itself. Consumes nothing and never fails."""

    name = "transform.test_produce_self_handle_or_forward_operand"

    input = opt_operand_def(OpHandle)
    output = result_def(OpHandle)

    assembly_format = "($input^)? attr-dict `:` functional-type($input, $output)"

    def __init__(self, input: SSAValue | None = None):
        super().__init__(operands=[input], result_types=[ANY_OP])


class _UnaryOp(TransformOp):
    input = operand_def(AnyHandle)
    output = result_def(AnyHandle)

    assembly_format = "$input attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, result_type: Attribute = ANY_OP):
        super().__init__(operands=[input], result_types=[result_type])


@transform_op
class CopyOp(_UnaryOp):
    """Returns the entries of its operand. Consumes nothing, and never fails."""

    name = "transform.test_copy_payload"


@transform_op
class ReverseOp(_UnaryOp):
    """Returns the entries of its operand in reverse. Consumes the operand, and never fails."""

    name = "transform.test_reverse_payload_ops"

    traits = traits_def(Consumes("input"))


@transform_op
class SelfOperandOp(_UnaryOp):
    """Returns its operand itself, as a payload value. Consumes nothing, and never fails."""

    name = "transform.test_produce_value_handle_to_self_operand"


class _NumberedOp(TransformOp):
    number = prop_def(IntegerAttr[I64])
    input = operand_def(OpHandle)
    output = result_def(ValueHandle)

    assembly_format = "$input `,` $number attr-dict `:` functional-type(operands, results)"

    def __init__(self, input: SSAValue, number: int):
        super().__init__(
            operands=[input],
            result_types=[ANY_VALUE],
            properties={"number": IntegerAttr(number, i64)},
        )


@transform_op
class ResultValueOp(_NumberedOp):
    """Returns a result of each op. Consumes nothing; fails silenceably if there is none."""

    name = "transform.test_produce_value_handle_to_result"


@transform_op
class ArgumentValueOp(_NumberedOp):
    """Returns an argument of the block of each op.

    Consumes nothing, and fails silenceably if there is none.
    """

    name = "transform.test_produce_value_handle_to_argument_of_parent_block"


class _NullaryOp(TransformOp):
    output = result_def(AnyHandle)

    assembly_format = "attr-dict `:` type($output)"

    def __init__(self, result_type: Attribute = ANY_OP):
        super().__init__(result_types=[result_type])


@transform_op
class EmptyOp(_NullaryOp):
    """Returns an empty handle. Consumes nothing, and never fails."""

    name = "transform.test_produce_empty_payload"


@transform_op
class NullOp(_NullaryOp):
    """Tries to return a null op, which fails definitely. Consumes nothing."""

    name = "transform.test_produce_null_payload"


@transform_op
class NullValueOp(_NullaryOp):
    """Tries to return a null value, which fails definitely. Consumes nothing."""

    name = "transform.test_produce_null_value"


@transform_op
class NullParamOp(_NullaryOp):
    """Tries to return a null attribute, which fails definitely. Consumes nothing."""

    name = "transform.test_produce_null_param"


@transform_op
class InvalidIROp(TargetedOp):
    """Makes each op invalid, by starting its body with a terminator.

    Consumes nothing, returns nothing, and never fails itself.
    """

    name = "transform.test_produce_invalid_ir"

    traits = traits_def(ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class ProduceParamOp(TransformOp):
    """Returns its attribute. Consumes nothing; fails definitely if it does not fit the type."""

    name = "transform.test_produce_param"

    attr = prop_def()
    output = result_def(Param)

    assembly_format = "`(` $attr `)` attr-dict `:` type($output)"

    def __init__(self, attr: Attribute, result_type: Attribute = ANY_PARAM):
        super().__init__(result_types=[result_type], properties={"attr": attr})


@transform_op
class AddToParamOp(TransformOp):
    """Returns each entry of `param`, or 0, plus a constant. Consumes nothing, and never fails."""

    name = "transform.test_add_to_param"

    addendum = prop_def(IntegerAttr[I32])
    param = opt_operand_def(TestDialectParamType())
    output = result_def(TestDialectParamType())

    assembly_format = "($param^ `,`)? $addendum attr-dict"

    def __init__(self, addendum: int, param: SSAValue | None = None):
        super().__init__(
            operands=[param],
            result_types=[TestDialectParamType()],
            properties={"addendum": IntegerAttr(addendum, i32)},
        )


@transform_op
class CountTestOpsOp(TransformOp):
    """Returns how many ops of the `test` dialect each op is or holds.

    Consumes nothing, and never fails.
    """

    name = "transform.test_produce_param_with_number_of_test_ops"

    handle = operand_def(OpHandle)
    output = result_def(TestDialectParamType())

    assembly_format = "$handle attr-dict `:` type($handle)"

    def __init__(self, handle: SSAValue):
        super().__init__(operands=[handle], result_types=[TestDialectParamType()])


class _FaultyOp(TransformOp):
    """An op whose rule stands for a faulty one from another package."""

    target = operand_def(OpHandle)
    res = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"))

    assembly_format = "$target attr-dict `:` functional-type(operands, results)"

    def __init__(self, target: SSAValue, count: int):
        super().__init__(operands=[target], result_types=[[ANY_OP] * count])


@transform_op
class OneResultOp(_FaultyOp):
    """Consumes its ops, and returns one list for each; fails definitely if it has more results."""

    name = "transform.test_wrong_number_of_results"


@transform_op
class FirstResultOp(_FaultyOp):
    """Consumes its ops, and returns a list for only the first; fails definitely on a second."""

    name = "transform.test_wrong_number_of_multi_results"


@transform_op
class TwoResultsOp(_FaultyOp):
    """Consumes its ops, and returns them twice; fails definitely unless it has two results."""

    name = "transform.test_correct_number_of_multi_results"


@transform_op
class EmptyAndFullOp(_FaultyOp):
    """Consumes its ops, and returns an empty handle and them; fails unless it has two results."""

    name = "transform.test_mixed_null_and_non_null_results"


@transform_op
class TestPatternsOp(PatternsOp):
    """In `apply_patterns`, erases `test.erase_op` and obeys `replace_with_new_op = "name"`.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.transform.test_patterns"
