"""The model: kinds and types of handles, consumption, invalidation and tracking."""

import pytest

from tests.pytest.transform.schedules import expect, schedule

NEST = """
"test.outer"() ({{ // {outer}
^bb0(%argument: i32): // {argument}
  %result = "test.inner"() : () -> i32 // {inner}
  "test.end"() : () -> ()
}}) : () -> ()
"""
STALE = "error: op uses a handle invalidated by a previously executed transform op"
CONSUMER = "note: invalidated by this transform op that consumes its operand #0"


def nest(outer="", argument="", inner=""):
    return NEST.format(outer=outer, argument=argument, inner=inner)


def test_consuming_an_op_invalidates_handles_to_nested_ops(check):
    body = f"""
    %outer = FIND test.outer
    %inner = FIND test.inner // note: handle to invalidated ops
    CONSUME %outer // {CONSUMER}
    SHOW %inner // {STALE}
    """
    check(schedule(body, nest(outer="note: ancestor payload op", inner="note: nested payload op")))


def test_consuming_an_op_leaves_handles_to_its_parent(check):
    body = """
    %outer = FIND test.outer
    %inner = FIND test.inner
    CONSUME %inner
    SHOW %outer
    """
    check(schedule(body, nest(outer="remark: shown")))


def test_consuming_an_op_invalidates_handles_to_nested_results(check):
    body = f"""
    %outer = FIND test.outer
    %inner = FIND test.inner
    %v = transform.get_result %inner[0] : (!op) -> !value // note: invalidated handle
    CONSUME %outer // {CONSUMER}
    SHOW %v : !value // {STALE}
    """
    inner = "note: op defining the value as result #0 | note: payload value"
    check(schedule(body, nest(outer="note: ancestor op associated with the consumed", inner=inner)))


def test_consuming_an_op_invalidates_handles_to_its_block_arguments(check):
    body = f"""
    %outer = FIND test.outer
    %inner = FIND test.inner
    %v = transform.test_produce_value_handle_to_argument_of_parent_block %inner, 0 : (!op) -> !value // note: invalidated handle
    CONSUME %outer // {CONSUMER}
    SHOW %v : !value // {STALE}
    """
    outer = "note: ancestor op | note: value as block argument #0 of block #0 in region #0"
    check(schedule(body, nest(outer=outer, argument="note: payload value")))


def test_consuming_a_block_argument_invalidates_the_ops_of_its_block(check):
    body = f"""
    %outer = FIND test.outer
    %inner = FIND test.inner // note: handle to invalidated ops
    %v = transform.test_produce_value_handle_to_argument_of_parent_block %inner, 0 : (!op) -> !value
    CONSUME %v : !value // {CONSUMER}
    SHOW %outer
    SHOW %inner // {STALE}
    """
    inner = "note: ancestor payload op | note: nested payload op"
    check(schedule(body, nest("remark: shown", "note: consumed handle points to this", inner)))


def test_consuming_a_value_invalidates_other_handles_to_it(check):
    body = f"""
    %inner = FIND test.inner
    %v = transform.get_result %inner[0] : (!op) -> !value
    %w = transform.get_result %inner[0] : (!op) -> !value
    CONSUME %v : !value
    SHOW %w : !value // {STALE}
    """
    check(schedule(body, nest()))


@pytest.mark.parametrize(
    "body",
    [
        # An empty handle.
        """%none = FIND test.none
        CONSUME %none
        SHOW %none // error: associated with empty payload and invalidated""",
        # Two operands of one op.
        f"""%a = FIND arith.addi
        %b = FIND arith.addi
        transform.test_consume_operand %a, %b : !op, !op // {STALE}""",
        """%a = FIND arith.addi
        %b = FIND arith.addi
        transform.test_consume_operand %a, %b {allow_repeated_handles} : !op, !op""",
        # A repeated op, which may be read but not consumed.
        """%muls = FIND arith.muli
        %add = FIND arith.addi
        %twice = transform.replicate num(%muls) %add : !op, !op
        COUNT %twice // remark: 2 : i64
        CONSUME %twice // error: operand #0 and consumed by this operation points to a payload""",
        """%add = FIND arith.addi
        %v = transform.get_result %add[0] : (!op) -> !value
        %twice = transform.merge_handles %v, %v : !value
        CONSUME %twice : !value // error: points to a payload entity more than once""",
        # Consumption in a nested region reaches outer handles, and lasts into the next iteration.
        f"""%muls = FIND arith.muli
        %add = FIND arith.addi
        transform.foreach %muls : !op {{
        ^bb0(%mul: !op):
          CONSUME %add // {STALE}
        }}""",
        f"""%muls = FIND arith.muli
        transform.foreach %muls : !op {{
        ^bb0(%mul: !op):
          CONSUME %mul
        }}
        SHOW %muls // {STALE}""",
        f"""%add = FIND arith.addi
        transform.sequence %add : !op failures(propagate) {{
        ^bb0(%same: !op):
          CONSUME %same
        }}
        SHOW %add // {STALE}""",
        # A failure that is suppressed has consumed its operand all the same.
        f"""%add = FIND arith.addi
        transform.sequence %root : !op failures(suppress) {{
        ^bb0(%same: !op):
          transform.test_consume_operand_of_op_kind_or_fail %add, "other" : !op
        }}
        SHOW %add // {STALE}""",
        """%f = FIND func.func
        %add = FIND arith.addi
        %both = transform.merge_handles %f, %add : !op
        transform.test_consume_operand_each %both : !op // error: ancestor payload operation before""",
        """%f = FIND func.func
        %add = FIND arith.addi
        %both = transform.merge_handles %add, %f : !op
        transform.test_consume_operand_each %both : !op""",
    ],
)
def test_consumption(check, body):
    check(schedule(body))


def test_include_consumes_what_the_callee_marks(check):
    callee = """
    transform.named_sequence @callee(%a: !op {transform.readonly}, %b: !op {transform.consumed}) {
      CONSUME %b
      transform.yield
    }"""
    body = f"""
    %add = FIND arith.addi
    %muls = FIND arith.muli
    transform.include @callee failures(propagate) (%add, %muls) : (!op, !op) -> ()
    COUNT %add // remark: 1 : i64
    COUNT %muls // {STALE}
    """
    check(schedule(body, sequences=callee))


def test_handles_of_a_caller_drop_what_its_callee_erases(check):
    callee = """
    transform.named_sequence @callee(%root: !op {transform.readonly}) {
      %outer = FIND test.outer
      transform.test_emit_remark_and_erase_operand %outer, "gone" : !op // remark: gone
      transform.yield
    }"""
    body = """
    %inner = FIND test.inner
    transform.include @callee failures(propagate) (%root) : (!op) -> ()
    COUNT %inner // remark: 0 : i64
    """
    check(schedule(body, nest(), callee))


def test_yielding_an_invalidated_handle_is_an_error():
    body = f"""
    %stale = transform.foreach %root : !op -> !op {{
    ^bb0(%same: !op):
      %add = FIND arith.addi
      CONSUME %add
      transform.yield %add : !op // {STALE}
    }}"""
    expect(schedule(body))


@pytest.mark.parametrize(
    "body",
    [
        """%add = FIND arith.addi
        %a = transform.cast %add : !op to !transform.op<"arith.addi">
        %b = transform.cast %a : !transform.op<"arith.addi"> to !pdl.operation
        %c = transform.cast %b : !pdl.operation to !transform.op<"arith.muli"> // error: incompatible payload operation name expected arith.muli vs arith.addi""",
        "%a = transform.cast %root : !op to !transform.test_dialect_op // error: the 'test' dialect",
        "%p = transform.param.constant 1 : i32 -> !i64 // error: ('i32') to match the parameter type ('i64')",
        '%p = transform.param.constant "s" -> !i64 // error: to be an integer attribute',
        "%p = transform.param.constant 1 -> !transform.type // error: expected type attribute",
        "%p = transform.param.constant 1 -> !transform.affine_map // error: expected affine map",
        "%p = transform.test_produce_param (1) : !transform.test_dialect_param // error: a i32",
        """%p = transform.param.constant affine_map<(i) -> (i)> -> !transform.affine_map
        %q = transform.param.constant f32 -> !transform.type""",
    ],
)
def test_types_of_handles(check, body):
    check(schedule(body))


MARKED = """
func.func @f() -> i32 {{
  %0 = "test.old"() {{replace_with_new_op = "{}"}} : () -> i32
  "test.erase_op"() : () -> ()
  return %0 : i32
}}"""
REWRITE = """
%f = FIND func.func
%old = FIND test.old
%v = transform.get_result %old[0] : (!op) -> !value
%erased = FIND test.erase_op
transform.apply_patterns to %f {{ transform.apply_patterns.transform.test_patterns }} {} : !op // {}
"""


def test_handles_follow_replaced_ops_and_drop_erased_ones(check):
    uses = """
    COUNT %erased // remark: 0 : i64
    %new = FIND test.old
    %owner = transform.get_defining_op %v : (!value) -> !op
    %all = transform.merge_handles %old, %new, %owner : !op
    COUNT %all // remark: 3 : i64
    %same = transform.merge_handles deduplicate %all : !op
    COUNT %same // remark: 1 : i64
    """
    check(schedule(REWRITE.format("", "") + uses, MARKED.format("test.old")))


@pytest.mark.parametrize(
    ("attributes", "outcome", "uses"),
    [
        ("", "error: tracking listener failed to find replacement op", "COUNT %old"),
        ("{transform.silence_tracking_failures}", "", "COUNT %old // remark: 0 : i64"),
        ("", "", ""),
    ],
)
def test_an_op_replaced_by_another_kind(check, attributes, outcome, uses):
    check(schedule(REWRITE.format(attributes, outcome) + uses, MARKED.format("test.other")))


def test_foreach_skips_an_op_that_an_earlier_iteration_erased():
    body = """
    %outer = FIND test.outer
    %inner = FIND test.inner
    %both = transform.merge_handles %outer, %inner : !op
    transform.foreach %both : !op {
    ^bb0(%each: !op):
      SHOW %each
      transform.test_emit_remark_and_erase_operand %each, "gone" : !op // remark: gone
    }"""
    expect(schedule(body, nest(outer="remark: shown")))


def test_a_handle_may_not_grow_past_the_limit():
    steps = [f"%h{n + 1} = transform.replicate num(%h{n}) %h{n} : !op, !op" for n in range(5)]
    error = " // error: at most 1000000 entries, but this one has 4294967296"
    expect(schedule("\n".join(["%h0 = FIND arith.muli", *steps]) + error))
