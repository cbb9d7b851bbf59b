"""Schedules that are rejected before they run."""

import pytest

from tests.pytest.transform.schedules import expand

IN_A_SEQUENCE = [
    """%h = FIND a.b // error: result #0 has more than one potential consumer
    CONSUME %h // note: used here as operand #0
    transform.sequence %h : !op failures(propagate) { // note: used here as operand #0
    ^bb0(%same: !op):
      CONSUME %same
    }""",
    """%r = transform.sequence %root : !op -> !op failures(propagate) { // error: block argument #0 has more than one
    ^bb0(%same: !op):
      CONSUME %same
      transform.yield %same : !op
    }""",
    """transform.sequence failures(propagate) { // error: expects operands to be provided for a nested op
    ^bb0(%same: !op):
    }""",
    """transform.sequence %root : !op failures(propagate) { // error: expects operands to be provided
    ^bb0(%same: !op, %more: !op):
    }""",
    """transform.sequence %root : !op failures(propagate) { // error: type of the block argument to match
    ^bb0(%same: !pdl.operation):
    }""",
    """transform.sequence %root : !op failures(propagate) { // error: expects trailing entry block arguments
    ^bb0(%same: !op, %more: i32):
    }""",
    """transform.sequence %root : !op failures(propagate) { // error: expected children ops to implement
    ^bb0(%same: !op):
      %c = arith.constant 1 : i32 // note: op without interface
    }""",
    """%r = transform.sequence %root : !op -> !op failures(propagate) { // error: types of the terminator operands
    ^bb0(%same: !op):
      transform.yield // note: terminator
    }""",
    """transform.sequence %root, %root : (!op) failures(propagate) { // error: expected
    ^bb0(%a: !op, %b: !op):
    }""",
    "transform.alternatives // error: expects at least one region",
    """transform.alternatives %root : !op { // error: same type as results
    ^bb0(%same: !op):
      transform.yield %same : !op
    }""",
    """transform.foreach %root : !op { // error: same number of targets
    ^bb0(%a: !op, %b: !op):
    }""",
    """transform.foreach %root : !op { // error: same op/value/param type
    ^bb0(%v: !value):
    }""",
    """%r = transform.foreach %root : !op -> !value { // error: co-indexed results and yield operands
    ^bb0(%same: !op):
      transform.yield %same : !op
    }""",
    "%r = transform.split_handle %root {overflow_result = 1} : (!op) -> !op // error: not a valid result index",
    "%r = transform.split_handle %root : (!op) -> !value // error: same transform interface",
    "%r = transform.param.constant 1.0 -> !transform.param<f64> // error: only supports integer types",
    "%r = transform.cast %root : !op to !value // error: transform",
    "%r = transform.get_result %root[0, 0] : (!op) -> !value // error: to be unique",
    "%r = transform.get_parent_op %root {nth_parent = 0} : (!op) -> !op // error: positive",
    "%r = transform.num_associations %root : (!op) -> !transform.param<i32> // error: ('i64') to match",
    """transform.apply_patterns to %root { // error: PatternDescriptorOpInterface
      transform.test_transform_op // note: op without interface
    } : !op""",
    '%r = transform.apply_registered_pass "p" with options = {a = 1, a = 2} to %root : (!op) -> !op // error: duplicate keys',
    '%r = transform.apply_registered_pass "p" with options = "a=1" to %root : (!op) -> !op // error: \'{\'',
    '%r = "transform.apply_registered_pass"(%root) <{pass_name = "p", options = {a = #transform.param_operand<index=0>}}> : (!op) -> !op // error: index 0 is out of bounds',
    "transform.include @nowhere failures(propagate) () : () -> () // error: does not reference a named",
    "%r = transform.collect_matching @nowhere in %root : (!op) -> !op // error: unresolved matcher symbol @nowhere",
    """transform.with_pdl_patterns %root : !op { // error: expects at least one non-pattern op
    ^bb0(%same: !op):
    }""",
    """transform.with_pdl_patterns %root : !op { // error: expects only one non-pattern op
    ^bb0(%same: !op):
      transform.sequence failures(propagate) { // note: first non-pattern op
      ^bb0(%a: !op):
      }
      transform.sequence failures(propagate) { // note: second non-pattern op
      ^bb0(%a: !op):
      }
    }""",
    """transform.with_pdl_patterns %root : !op { // error: only pattern and top-level transform ops
    ^bb0(%same: !op):
      transform.print // note: offending op
    }""",
]


@pytest.mark.parametrize("ops", IN_A_SEQUENCE)
def test_ops(check, ops):
    check(expand(f"transform.sequence failures(propagate) {{\n^bb0(%root: !op):\n{ops}\n}}"))


READ = "!op {transform.readonly}"
CALL = "transform.named_sequence @caller(%root: !op) {{\n{}\ntransform.yield\n}}"


def matching(matcher, action, results, claim):
    return f"""transform.named_sequence @m{matcher}
    transform.named_sequence @a{action}
    """ + CALL.format(
        f"transform.foreach_match in %root @m -> @a : (!op) -> ({results}) // {claim}"
    )


IN_A_MODULE = [
    f"""transform.named_sequence @s(%h: {READ}) {{ // error: argument #0 is consumed in the body but is not marked
      CONSUME %h
      transform.yield
    }}""",
    "transform.named_sequence @s(!op {transform.readonly, transform.consumed}) // error: cannot be both",
    "transform.named_sequence @s(!op) // error: must provide consumed/readonly status",
    """transform.named_sequence @s(%h: !op) {
      transform.yield
    }
    """
    + CALL.format(
        "transform.include @s failures(propagate) (%root) : (!op) -> () // error: requires memory effects on operands"
    ),
    """transform.named_sequence @s() -> !op {
      transform.yield // error: as many operands as the parent op has results
    }""",
    """transform.named_sequence @s(%h: !op) -> !value {
      transform.yield %h : !op // error: the type of the terminator operand #0 must match
    }""",
    """transform.named_sequence @s() { // error: expected 'transform.yield' as terminator
      transform.print // note: terminator
    }""",
    """transform.named_sequence @s(%h: !op) { // error: empty
    }""",
    "transform.named_sequence @s() {} // error: expected non-empty function body",
    """transform.named_sequence @outer() {
      builtin.module attributes {transform.with_named_sequence} {
        transform.named_sequence @s() // error: cannot be defined inside another transform op
      }
      transform.yield
    }""",
    """transform.named_sequence @s() { // error: recursion not allowed in named sequences
      transform.include @s failures(suppress) () : () -> ()
      transform.yield
    }""",
    """transform.named_sequence @a() { // note: operation on recursion stack
      transform.include @b failures(suppress) () : () -> ()
      transform.yield
    }
    transform.named_sequence @b() { // error: recursion not allowed in named sequences
      transform.include @a failures(suppress) () : () -> ()
      transform.yield
    }""",
    "transform.named_sequence @s(!value {transform.readonly})\n"
    + CALL.format(
        "transform.include @s failures(suppress) (%root) : (!op) -> () // error: operand type mismatch"
    ),
    "transform.named_sequence @s() -> !op\n"
    + CALL.format(
        "transform.include @s failures(suppress) () : () -> () // error: incorrect number of results"
    ),
    "transform.named_sequence @s() -> !op\n"
    + CALL.format(
        "transform.include @s failures(suppress) () : () -> !value // error: type of result #0 must"
    ),
    "transform.named_sequence @m(!op {transform.consumed})\n"
    + CALL.format(
        "transform.collect_matching @m in %root : (!op) -> () // error: to be marked readonly"
    ),
    f"transform.named_sequence @m({READ}) -> !op\n"
    + CALL.format(
        "transform.collect_matching @m in %root : (!op) -> !value // error: matcher result and op result #0"
    ),
    matching("()", "()", "!op", "error: the number of operands (1) doesn't match"),
    matching("(!op {transform.consumed})", "()", "!op", "error: to consume its operand #0"),
    matching(
        "(!value {transform.readonly})", "()", "!op", "error: operand and matcher argument #0"
    ),
    matching(f"({READ}) -> !op", "()", "!op", "error: between @m (1) and @a (0)"),
    matching(f"({READ}) -> !value", f"({READ})", "!op", "error: result and action argument #0"),
    matching(f"({READ})", "() -> !op", "!op", "error: the number of action results (1)"),
    matching(f"({READ})", "() -> !op", "!op, !value", "error: for action result #0"),
    """module { // note: symbol table operation
      transform.named_sequence @s() // error: to have the 'transform.with_named_sequence' attribute
    }""",
    '"test.op"() {transform.with_named_sequence} : () -> () // error: only be attached to operations with symbol tables',
    '"test.op"() {transform.target_tag} : () -> () // error: must be a string',
    '"test.op"() {transform.typo} : () -> () // error: unknown attribute',
]


@pytest.mark.parametrize("ops", IN_A_MODULE)
def test_named_sequences(check, ops):
    check(expand(f"module attributes {{transform.with_named_sequence}} {{\n{ops}\n}}"))
