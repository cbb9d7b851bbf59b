"""What each core op returns, and how it fails."""

import pytest

from tests.pytest.transform.schedules import PAYLOAD, expect, payload_of, schedule

ADD_AND_MULS = "%add = FIND arith.addi\n%muls = FIND arith.muli\n"

CASES = {
    "propagate stops": """
        transform.sequence %root : !op failures(propagate) {
        ^bb0(%same: !op):
          FAIL %same // error: operation is not empty
          transform.test_transform_op "unreached"
        }""",
    "suppress goes on, with empty results": """
        transform.sequence %muls : !op failures(suppress) {
        ^bb0(%same: !op):
          %three:3 = transform.split_handle %same : (!op) -> (!op, !op, !op)
          COUNT %three#0 // remark: 0 : i64
        }""",
    "a definite failure is not suppressed": """
        transform.sequence %muls : !op failures(suppress) {
        ^bb0(%same: !op):
          %x = FIND arith.addi in %same // error: requires exactly one target handle
        }""",
    "an outermost sequence takes the root": """
        transform.sequence failures(propagate) {
        ^bb0(%same: !op):
          transform.match.operation_name %same ["builtin.module"] : !op
        }""",
    "sequence with extra bindings": """
        %p = transform.param.constant 7 -> !i64
        %r = transform.sequence %add, %muls, %p : (!op, !op, !i64) -> !op failures(propagate) {
        ^bb0(%a: !op, %b: !op, %c: !i64):
          transform.debug.emit_param_as_remark %c, "got" : !i64 // remark: got 7 : i64
          transform.yield %b : !op
        }
        COUNT %r // remark: 2 : i64""",
    "each target is tried": """
        transform.test_mixed_success_and_silenceable %muls : !op // error: failed to apply""",
    "replicate": """
        %twice = transform.replicate num(%muls) %add : !op, !op
        COUNT %twice // remark: 2 : i64
        %p = transform.param.constant 3 -> !i64
        %more:2 = transform.replicate num(%muls) %twice, %p : !op, !op, !i64
        COUNT %more#0 // remark: 4 : i64
        transform.debug.emit_param_as_remark %more#1 : !i64 // remark: 3 : i64, 3 : i64
        COUNT %add // remark: 1 : i64""",
    "replicate keeps the order": """
        %both = transform.merge_handles %add, %root : !op
        %four = transform.replicate num(%muls) %both : !op, !op
        %h:4 = transform.split_handle %four : (!op) -> (!op, !op, !op, !op)
        transform.match.operation_name %h#2 ["arith.addi"] : !op
        transform.match.operation_name %h#3 ["builtin.module"] : !op""",
    "a replicated handle can be consumed once deduplicated": """
        %twice = transform.replicate num(%muls) %add : !op, !op
        %once = transform.merge_handles deduplicate %twice : !op
        CONSUME %once""",
    "merge parameters by value": """
        %a = transform.param.constant 1 -> !i64
        %b = transform.param.constant 1 -> !i64
        %one = transform.merge_handles %a, %b {deduplicate} : !i64
        COUNT %one : !i64 // remark: 1 : i64""",
    "split too many": """
        %h = transform.split_handle %muls : (!op) -> !op // error: expected to contain 1 payloads but it contains 2 payloads""",
    "split with overflow": """
        %all = transform.merge_handles %add, %muls : !op
        %h:2 = transform.split_handle %all {overflow_result = 0} : (!op) -> (!op, !op)
        COUNT %h#0 // remark: 2 : i64""",
    "split too few": """
        %h:2 = transform.split_handle %add {fail_on_payload_too_small = false} : (!op) -> (!op, !op)
        COUNT %h#1 // remark: 0 : i64
        %a:2 = transform.split_handle %h#1 : (!op) -> (!op, !op)
        %b:2 = transform.split_handle %h#1 {pass_through_empty_handle = false} : (!op) -> (!op, !op) // error: it contains 0""",
    "split values": """
        %v = transform.get_operand %add[all] : (!op) -> !value
        %h:2 = transform.split_handle %v : (!value) -> (!value, !value)
        COUNT %h#1 : !value // remark: 1 : i64""",
    "operand types of another length": """
        %x = transform.structured.match filter_operand_types = [i32, i32] in %root : (!op) -> !op // error: filter_operand_types""",
    "select": """
        %all = transform.structured.match in %root : (!op) -> !op
        %some = transform.select "arith.muli" in %all : (!op) -> !op
        COUNT %some // remark: 2 : i64""",
    "foreach joins what it yields": """
        %r = transform.foreach %muls : !op -> !value {
        ^bb0(%mul: !op):
          %v = transform.get_operand %mul[all] : (!op) -> !value
          transform.yield %v : !value
        }
        COUNT %r : !value // remark: 4 : i64""",
    "foreach zips": """
        %r = transform.foreach %muls, %add with_zip_shortest : !op, !op -> !op {
        ^bb0(%a: !op, %b: !op):
          transform.yield %a : !op
        }
        COUNT %r // remark: 1 : i64
        transform.foreach %muls, %add : !op, !op { // error: prior targets' payload size (2) differs from payload size (1)
        ^bb0(%a: !op, %b: !op):
        }""",
    "parents": """
        %f = transform.get_parent_op %muls {isolated_from_above} : (!op) -> !op
        COUNT %f // remark: 2 : i64
        %m = transform.get_parent_op %muls {nth_parent = 2, deduplicate} : (!op) -> !op
        transform.match.operation_name %m ["builtin.module"] : !op
        %none = transform.get_parent_op %add {op_name = "scf.for", allow_empty_results} : (!op) -> !op
        transform.match.operation_empty %none : !op
        %x = transform.get_parent_op %add {op_name = "scf.for"} : (!op) -> !op // error: could not find a parent op""",
    "producers": """
        %p = transform.get_producer_of_operand %muls[1] : (!op) -> !op
        %one = transform.merge_handles deduplicate %p, %add : !op
        COUNT %one // remark: 1 : i64
        %x = transform.get_producer_of_operand %add[0] : (!op) -> !op // error: could not find a producer for operand number: 0""",
    "consumers": """
        %users = transform.get_consumers_of_result %add[0] : (!op) -> !op
        COUNT %users // remark: 3 : i64
        %x = transform.get_consumers_of_result %add[1] : (!op) -> !op // error: result number overflow""",
    "consumers of several": """
        %x = transform.get_consumers_of_result %muls[0] : (!op) -> !op // error: exactly one payload op""",
    "defining op of an argument": """
        %v = transform.get_operand %add[-1] : (!op) -> !value
        %x = transform.get_defining_op %v : (!value) -> !op // error: cannot get defining op of block argument""",
    "positions": """
        %v = transform.get_operand %muls[except(0)] : (!op) -> !value
        %owners = transform.get_defining_op %v : (!value) -> !op
        %one = transform.merge_handles deduplicate %owners : !op
        transform.match.operation_name %one ["arith.addi"] : !op
        %x = transform.get_result %add[1] : (!op) -> !value // error: position overflow 1 (updated from 1) for maximum 1""",
    "position underflow": """
        %x = transform.get_operand %add[-3] : (!op) -> !value // error: position underflow -1""",
    "repeated position": """
        %x = transform.get_operand %add[1, -1] : (!op) -> !value // error: repeated position 1""",
    "types": """
        %v = transform.get_result %add[all] : (!op) -> !value
        %t = transform.get_type elemental %v : (!value) -> !transform.type
        transform.debug.emit_param_as_remark %t : !transform.type // remark: i32""",
    "wrong name": """
        transform.match.operation_name %add ["a.b", "arith.addi"] : !op
        transform.match.operation_name %add ["a.b"] : !op // error: wrong operation name""",
    "name of several": """
        transform.match.operation_name %muls ["a.b"] : !op // error: point to a single payload op""",
    "emptiness of several": """
        FAIL %muls // error: at most one payload op""",
    "compare": """
        %one = transform.param.constant 1 -> !i64
        %less = transform.param.constant -1 -> !i64
        transform.match.param.cmpi eq %one, %one : !i64
        transform.match.param.cmpi ne %one, %less : !i64
        transform.match.param.cmpi lt %less, %one : !i64
        transform.match.param.cmpi le %one, %one : !i64
        transform.match.param.cmpi gt %one, %less : !i64
        transform.match.param.cmpi ge %less, %one : !i64 // error: expected parameter to be greater than or equal to 1, got -1""",
    "compare unsigned": """
        %big = transform.param.constant 200 : ui8 -> !transform.param<ui8>
        %small = transform.param.constant 100 : ui8 -> !transform.param<ui8>
        transform.match.param.cmpi gt %big, %small : !transform.param<ui8> // error: greater than 100, got -56""",
    "compare lengths": """
        %one = transform.param.constant 1 -> !i64
        %two = transform.merge_handles %one, %one : !i64
        transform.match.param.cmpi eq %one, %two : !i64 // error: different payload lengths (1 vs 2)""",
    "compare strings": """
        %s = transform.param.constant "s" -> !param
        transform.match.param.cmpi eq %s, %s : !param // error: non-integer parameter""",
    "annotate": """
        %a = transform.param.constant 1 -> !i64
        %b = transform.param.constant 2 -> !i64
        %ab = transform.merge_handles %a, %b : !i64
        transform.annotate %muls "each" = %ab : !op, !i64
        transform.annotate %muls "all" = %a : !op, !i64
        transform.annotate %muls "unit" : !op
        %second = transform.structured.match attributes {each = 2, all = 1, unit} in %root : (!op) -> !op
        COUNT %second // remark: 1 : i64
        transform.annotate %add "each" = %ab : !op, !i64 // error: different payload lengths (2 vs 1)""",
    "verify": """
        %f = FIND func.func
        transform.verify %f : !op
        transform.verify %add : !op""",
    "test parameters": """
        %a = transform.test_add_to_param 40
        %b = transform.test_add_to_param %a, 2
        transform.debug.emit_param_as_remark %b : !transform.test_dialect_param // remark: 42 : i32
        %n = transform.test_produce_param_with_number_of_test_ops %muls : !op
        transform.debug.emit_param_as_remark %n : !transform.test_dialect_param // remark: 0 : i32, 0 : i32""",
    "test handles": """
        %self = transform.test_produce_self_handle_or_forward_operand : () -> !op // remark: shown
        %copy = transform.test_copy_payload %self : (!op) -> !op
        SHOW %copy
        %v = transform.test_produce_value_handle_to_self_operand %copy : (!op) -> !value
        COUNT %v : !value // remark: 1 : i64
        %both = transform.merge_handles %add, %muls : !op
        %back = transform.test_reverse_payload_ops %both : (!op) -> !op
        %h:3 = transform.split_handle %back : (!op) -> (!op, !op, !op)
        transform.test_succeed_if_operand_of_op_kind %h#2, "arith.addi" : !op
        %x = transform.test_produce_value_handle_to_result %h#2, 1 : (!op) -> !value // error: payload has no result #1""",
    "too few results": """
        %r:3 = transform.test_wrong_number_of_results %add : (!op) -> (!op, !op, !op) // error: expected to produce 3 results (actually produced 1)""",
    "too few results for one target": """
        %r = transform.test_wrong_number_of_multi_results %muls : (!op) -> !op // error: expected to produce 1 results (actually produced 0)""",
    "results are joined": """
        %r:2 = transform.test_correct_number_of_multi_results %muls : (!op) -> (!op, !op)
        COUNT %r#1 // remark: 2 : i64
        %s:2 = transform.test_mixed_null_and_non_null_results %add : (!op) -> (!op, !op)
        COUNT %s#0 // remark: 0 : i64""",
    "null op": "%r = transform.test_produce_null_payload : !op // error: payload op",
    "null value": "%r = transform.test_produce_null_value : !value // error: payload value",
    "null parameter": "%r = transform.test_produce_null_param : !i64 // error: parameter",
    "erasing an op in use": """
        transform.test_emit_remark_and_erase_operand %add, "try" : !op // remark: try | error: cannot erase an op that has uses""",
}


@pytest.mark.parametrize("name", CASES)
def test_op(check, name):
    check(schedule(ADD_AND_MULS + CASES[name]))


def test_remarks_at_values_and_anchors(check):
    payload = """
    func.func @f(%x: i32) -> i32 { // remark: shown | note: a block argument #0 in block #0 in region #0
      %y = arith.addi %x, %x : i32 // remark: shown | note: an op result #0 | remark: size 5 : i64
      return %y : i32
    }"""
    body = """
    %add = FIND arith.addi
    %in = transform.get_operand %add[0] : (!op) -> !value
    %out = transform.get_result %add[0] : (!op) -> !value
    SHOW %in : !value
    SHOW %out : !value
    %p = transform.param.constant 5 -> !i64
    transform.debug.emit_param_as_remark %p, "size" at %add : !i64, !op
    """
    check(schedule(body, payload))


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ('ops{["arith.constant", "scf.for"]}', 3),
        ("ops{[]}", 0),
        ("interface{LinalgOp}", 1),
        ("interface{TilingInterface}", 2),
        ("interface{LoopLikeInterface}", 2),
        ("attributes {value = 1 : index}", 1),
        ('attributes {sym_name = "f"}', 1),
        ('ops{["scf.for"]} attributes {tag}', 1),
        ("filter_result_type = f32", 1),
        ('ops{["scf.for", "linalg.fill"]} filter_operand_types = [index]', 1),
        ("interface{LinalgOp} filter_operand_types = [f32, tensor<4xf32>]", 1),
    ],
)
def test_filters_of_match(check, filters, count):
    payload = """
    func.func @f(%t: tensor<4xf32>) {
      %one = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %a = linalg.fill ins(%zero : f32) outs(%t : tensor<4xf32>) -> tensor<4xf32>
      %b = linalg.softmax dimension(0) ins(%a : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
      scf.for %i = %one to %one step %one {} {tag}
      affine.for %i = 0 to 4 {}
      return
    }"""
    body = f"""
    %found = transform.structured.match {filters} in %root : (!op) -> !op
    COUNT %found // remark: {count} : i64"""
    check(schedule(body, payload))


SEQUENCES = """
transform.named_sequence @is_mul(%op: !op {transform.readonly}) -> !op {
  transform.match.operation_name %op ["arith.muli"] : !op
  transform.yield %op : !op
}
transform.named_sequence @anything(%op: !op {transform.readonly}) -> !op {
  transform.yield %op : !op
}
transform.named_sequence @operands(%op: !op {transform.readonly}) -> !value {
  %v = transform.get_operand %op[all] : (!op) -> !value
  transform.yield %v : !value
}
transform.named_sequence @pair(%op: !op {transform.readonly}, %p: !i64 {transform.readonly}) -> !i64 {
  transform.match.operation_name %op ["arith.addi"] : !op
  transform.yield %p : !i64
}
transform.named_sequence @echo(%p: !i64 {transform.readonly}) -> !i64 {
  transform.yield %p : !i64
}
transform.named_sequence @fail(%op: !op {transform.readonly}) {
  FAIL %op
  transform.yield
}
transform.named_sequence @declared(!op {transform.readonly}) -> !op
"""


@pytest.mark.parametrize(
    "body",
    [
        """%found = transform.collect_matching @is_mul in %f : (!op) -> !op
        COUNT %found // remark: 2 : i64""",
        "%v = transform.collect_matching @operands in %f : (!op) -> !value // error: result #0, associated with 2 payload objects, expected 1",
        "%x = transform.collect_matching @declared in %f : (!op) -> !op // error: unresolved external symbol @declared",
        "%x = transform.include @declared failures(suppress) (%f) : (!op) -> !op // error: unresolved external named sequence",
        "transform.include @fail failures(suppress) (%f) : (!op) -> ()",
        """%g, %all = transform.foreach_match in %f @is_mul -> @anything, @anything -> @anything : (!op) -> (!op, !op)
        COUNT %all // remark: 4 : i64
        COUNT %g // remark: 1 : i64
        COUNT %f // error: invalidated""",
        """%g, %all = transform.foreach_match restrict_root in %f @anything -> @anything : (!op) -> (!op, !op)
        COUNT %all // remark: 5 : i64""",
        """%g, %v = transform.foreach_match flatten_results in %f @is_mul -> @operands : (!op) -> (!op, !value)
        COUNT %v : !value // remark: 4 : i64""",
        "%g, %v = transform.foreach_match in %f @is_mul -> @operands : (!op) -> (!op, !value) // error: flattening was not requested",
        """%p = transform.param.constant 9 -> !i64
        %g, %q = transform.foreach_match in %f, %p @pair -> @echo : (!op, !i64) -> (!op, !i64)
        transform.debug.emit_param_as_remark %q : !i64 // remark: 9 : i64""",
        "%g = transform.foreach_match in %f @is_mul -> @fail : (!op) -> !op // error: actions failed",
    ],
)
def test_named_sequences(check, body):
    check(schedule("%f = FIND func.func\n" + body, sequences=SEQUENCES))


def test_a_matcher_may_not_change_the_payload():
    matcher = """
    transform.named_sequence @marks(%op: !op {transform.readonly}) -> !op {
      transform.annotate %op "seen" : !op // error: to implement MatchOpInterface
      transform.yield %op : !op
    }"""
    expect(
        schedule(
            "%x = transform.collect_matching @marks in %root : (!op) -> !op", sequences=matcher
        )
    )


def test_recursion_through_an_action_is_an_error():
    sequences = """
    transform.named_sequence @anything(%op: !op {transform.readonly}) -> !op {
      transform.yield %op : !op
    }
    transform.named_sequence @again(%op: !op {transform.consumed}) { // error: recursion not allowed
      transform.foreach_match restrict_root in %op @anything -> @again : (!op) -> !op
      transform.yield
    }"""
    body = "%f = FIND func.func\ntransform.include @again failures(propagate) (%f) : (!op) -> ()"
    expect(schedule(body, sequences=sequences))


def test_calls_nest_to_a_limit():
    def sequence(n):
        comment = "// error: may nest at most 64 deep" if n == 63 else ""
        call = f"transform.include @s{n + 1} failures(propagate) () : () -> ()" if n < 70 else ""
        return f"transform.named_sequence @s{n}() {{ {comment}\n{call}\ntransform.yield\n}}\n"

    body = "transform.include @s0 failures(propagate) () : () -> ()"
    expect(schedule(body, sequences="".join(map(sequence, range(71)))))


def test_an_op_without_a_rule_is_named():
    expect(
        schedule("\"transform.unheard_of\"() : () -> () // error: 'transform.unheard_of' is not")
    )


def test_a_failed_schedule_leaves_the_payload_as_it_was():
    body = """
    %add = FIND arith.addi
    transform.annotate %add "changed" : !op
    FAIL %add // error: operation is not empty
    """
    assert payload_of(expect(schedule(body))) == payload_of(expect(PAYLOAD))


def test_print(capsys):
    body = """
    %f = FIND func.func
    transform.print %f {name = "after"} : !op
    transform.print {skip_regions}
    """
    module = expect(schedule(body))
    assert capsys.readouterr().err == (
        f"[[[ IR printer: after ]]]\n{payload_of(module)}\n"
        "[[[ IR printer: top-level ]]]\nbuiltin.module {...}\n"
    )


def test_verify_reports_what_is_broken(check):
    payload = PAYLOAD.replace("-> i32 {", "-> i32 { // error: op")
    body = """
    %f = FIND func.func
    transform.test_produce_invalid_ir %f : !op
    transform.verify %f : !op // error: failed to verify payload op
    """
    check(schedule(body, payload))
