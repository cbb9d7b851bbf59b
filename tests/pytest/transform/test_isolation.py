"""`alternatives` and `as_scope`: what they keep, what they take back, and what they refuse."""

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values
from tests.pytest.transform.schedules import PAYLOAD, expect, payload_of, schedule
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.schedule.state import observing

CHANGES = {
    "annotate": 'transform.annotate %s "tried" : !op',
    "patterns": """%muls = FIND arith.muli in %s
        transform.annotate %muls "tried" : !op
        transform.apply_patterns to %s { transform.apply_patterns.canonicalization } : !op""",
    "pass": '%t = transform.apply_registered_pass "canonicalize" to %s : (!op) -> !op',
    "outside": """%m = transform.get_parent_op %s {op_name = "builtin.module"} : (!op) -> !op
        %fs = FIND func.func in %m
        transform.annotate %fs "tried" : !op
        transform.apply_dce to %fs : !op""",
    "outline": """%loop = FIND scf.for in %s
        %g, %call = transform.loop.outline %loop {func_name = "g"} : (!op) -> (!op, !op)""",
    "inner scope": """%loop = FIND scf.for in %s
        transform.as_scope %loop : (!op) -> () {
        ^bb0(%inner: !op):
          transform.apply_patterns to %inner {} : !op
        }""",
    "inner alternatives": """transform.alternatives %s : !op {
        ^bb0(%inner: !op):
          transform.apply_patterns to %inner {} : !op
        }""",
}
FAILURE = """%self = transform.test_produce_self_handle_or_forward_operand : () -> !op
FAIL %self"""
FOLDABLE = """
func.func @f(%x: index, %n: index) -> index {
  %dead = arith.addi %x, %x : index
  %two = arith.constant {in} 2 : index
  %four = arith.muli %two, %two {in} : index
  %r = scf.for %i = %two to %n step %four iter_args(%acc = %x) -> index {
    %five = arith.constant 5 : index
    %ten = arith.addi %five, %five : index
    %next = arith.muli %acc, %ten : index
    scf.yield %next : index
  } {in}
  return %r : index
}"""


def scoping(body, where="", results="()"):
    handles = "!op, !op" if where else "!op"
    return f"""transform.as_scope %what {where} : ({handles}) -> {results} {{
    ^bb0(%s: !op):
      {body}
    }}"""


def suppressed(body):
    return f"""transform.sequence %root : !op failures(suppress) {{
    ^bb0(%unused: !op):
      {body}
    }}"""


@pytest.mark.parametrize("change", CHANGES)
def test_a_failed_alternative_leaves_no_trace(change):
    body = f"""%f = FIND func.func
    transform.alternatives %f : !op {{
    ^bb0(%s: !op):
      {CHANGES[change]}
      {FAILURE}
    }}, {{
    ^bb0(%s: !op):
    }}"""
    assert payload_of(expect(schedule(body, FOLDABLE))) == payload_of(expect(FOLDABLE))


@pytest.mark.parametrize("change", [*CHANGES, "erase"])
def test_a_failed_scope_leaves_no_trace(change):
    erase = "%m = transform.get_parent_op %s : (!op) -> !op\n" + (
        'transform.test_emit_remark_and_erase_operand %m, "gone" : !op // remark: gone'
    )
    attempt = scoping(f"{CHANGES.get(change, erase)}\n{FAILURE}")
    body = suppressed(f"%what = TAGGED in\n{attempt}")
    assert payload_of(expect(schedule(body, FOLDABLE))) == payload_of(expect(FOLDABLE))


@pytest.mark.parametrize("change", CHANGES)
def test_a_scope_that_succeeds_keeps_the_values(change):
    text = schedule(f"%what = TAGGED in\n{scoping(CHANGES[change])}", FOLDABLE)
    assert "scf.scope" not in payload_of(assert_keeps_values(text, "transform-interpreter"))


def test_the_handles_of_a_caller_come_back_with_the_payload():
    callee = f"""transform.named_sequence @try(%root: !op {{transform.readonly}}) {{
      %f = FIND func.func
      transform.alternatives %f : !op {{
      ^bb0(%s: !op):
        {CHANGES["patterns"].replace("} : !op", "} {transform.silence_tracking_failures} : !op")}
        {FAILURE}
      }}
      transform.yield
    }}"""
    body = """%adds = FIND arith.addi
    transform.include @try failures(suppress) (%root) : (!op) -> ()
    %same = transform.select "arith.addi" in %adds : (!op) -> !op
    COUNT %same // remark: 2 : i64
    %f = FIND func.func
    CONSUME %f
    COUNT %adds // error: invalidated"""
    expect(schedule(body, FOLDABLE, callee))


@pytest.mark.parametrize(
    "body",
    [
        """%r = transform.alternatives %f : !op -> !op {
        ^bb0(%s: !op):
          FAIL %s
          transform.yield %s : !op
        }, {
        ^bb0(%s: !op):
          %muls = FIND arith.muli in %s
          transform.yield %muls : !op
        }, {
        ^bb0(%s: !op):
          transform.test_transform_op "unreached"
          transform.yield %s : !op
        }
        COUNT %r // remark: 2 : i64""",
        """transform.alternatives %f : !op { // error: all alternatives failed
        ^bb0(%s: !op):
          FAIL %s
        }""",
        """transform.alternatives %root : !op { // error: must not contain the transforms being applied
        ^bb0(%s: !op):
        }""",
        """%add = FIND arith.addi
        transform.alternatives %add : !op { // error: only isolated-from-above ops
        ^bb0(%s: !op):
        }""",
    ],
)
def test_alternatives(check, body):
    check(schedule("%f = FIND func.func\n" + body))


PAYLOAD_IN_LOOP = """
func.func @f(%y: i32, %n: index) -> i32 {
  %x = arith.addi %y, %y {in} : i32
  %r = scf.for %i = %n to %n step %n iter_args(%acc = %y) -> i32 {
    scf.yield %x : i32
  } {in}
  return %r : i32
}"""


def test_values_used_in_nested_regions_are_live_ins(capsys):
    expect(
        schedule("%what = FIND scf.for\n" + scoping("transform.print %s : !op"), PAYLOAD_IN_LOOP)
    )
    assert "scf.scope %n, %y, %x : (index, i32, i32) -> i32" in capsys.readouterr().err


def test_users_in_nested_regions_are_inside(capsys):
    expect(schedule("%what = TAGGED in\n" + scoping("transform.print %s : !op"), PAYLOAD_IN_LOOP))
    assert "scf.scope %y, %n : (i32, index) -> i32" in capsys.readouterr().err


def test_results_follow_the_inlined_ops():
    payload = PAYLOAD.replace("%y: i32) -> i32 {", "%y: i32) -> i32 { // remark: shown")
    inside = """%products = FIND arith.muli in %s
    %sum = FIND arith.addi in %s
    %x = transform.get_operand %sum[0] : (!op) -> !value
    transform.yield %products, %x, %s : !op, !value, !op"""
    body = f"""%add = FIND arith.addi
    %muls = FIND arith.muli
    %what = transform.merge_handles %add, %muls : !op
    %r:3 = {scoping(inside, results="(!op, !value, !op)")}
    %parent = transform.get_parent_op %r#0 {{deduplicate}} : (!op) -> !op
    transform.match.operation_name %parent ["func.func"] : !op
    SHOW %r#1 : !value
    COUNT %r#2 // remark: 0 : i64
    COUNT %add // error: invalidated"""
    expect(schedule(body, payload))


PLACES = """
func.func private @unknown()
func.func @other() {{
  %o = arith.constant {{other}} 0 : index
  return
}}
func.func @f(%m: memref<4xindex>, %k: memref<4xindex>, %i: index) -> index {{
  %a = arith.addi %i, %i {{a}} : index // {a}
  %b = arith.muli %a, %a {{b}} : index // {b}
  %load = memref.load %m[%i] {{load}} : memref<4xindex> // {load}
  memref.store %i, %k[%i] {{apart}} : memref<4xindex>
  memref.store %i, %m[%i] {{store}} : memref<4xindex> // {store}
  scf.for %j = %i to %i step %i {{
    %d = arith.divui %i, %i {{division}} : index
    %e = arith.subi %i, %i {{invariant}} : index
  }} {{loop}}
  %g = memref.get_global @g : memref<index>
  memref.store %i, %g[] {{global}} : memref<index>
  func.call @unknown() {{call}} : () -> ()
  return {{end}} %load : index
}}
memref.global "private" @g : memref<index> = uninitialized
"""


def placed(what, where, claim="", wrap=str, **notes):
    side, _, anchor = where.partition(" ")
    lines = [f"%h{n} = TAGGED {tag}" for n, tag in enumerate(what.split())]
    lines.append(f"%what = transform.merge_handles {', '.join(h.split()[0] for h in lines)} : !op")
    lines += [f"%where = TAGGED {anchor}"] if where else []
    lines.append(scoping("", where and f"{side} %where").replace("{\n", f"{{ // {claim}\n", 1))
    payload = PLACES.format(**dict.fromkeys(("a", "b", "load", "store"), "") | notes)
    return schedule(wrap("\n".join(lines)), payload)


@pytest.mark.parametrize(
    ("what", "where", "message"),
    [
        ("none", "", "expects at least one op"),
        ("end", "", "cannot scope a terminator"),
        ("loop division", "before a", "together with its ancestor"),
        ("a a", "", "more than once"),
        ("a load", "", "payload ops must form an interval unless insertion point is specified"),
        ("a", "before none", "expects a single location for the scope"),
        ("b", "after end", "after a terminator"),
        ("b a", "", "the order would break dominance"),
        ("b", "before a", "the position would break dominance"),
        ("a", "after b", "the position would break dominance"),
        (
            "load",
            "after store",
            "move the read by 'memref.load' across the write by 'memref.store'",
        ),
        ("store", "before load", "move the write by 'memref.store' across the read by"),
        ("store apart load", "", "across the read by 'memref.load'"),
        ("store", "after call", "across the read by 'func.call'"),
        ("global", "after call", "across the read by 'func.call'"),
        ("store", "before division", "cannot be moved to another block, since it has effects"),
        ("division", "before loop", "might run on operands that make it fail"),
        ("other", "before a", "isolated from above"),
    ],
)
def test_refusals(what, where, message):
    expect(placed(what, where, f"error: {message}"))
    assert payload_of(expect(placed(what, where, wrap=suppressed))) == payload_of(
        expect(placed("a", ""))
    )


@pytest.mark.parametrize(
    ("what", "where"),
    [
        ("a b", "after store"),
        ("load", "after apart"),
        ("apart", "before a"),
        ("apart load", ""),
        ("b", "after call"),
        ("invariant", "before loop"),
        ("b", "after division"),
    ],
)
def test_moves_that_are_allowed(what, where):
    assert payload_of(expect(placed(what, where))) != payload_of(expect(placed("a", "")))


def test_a_conflict_is_pointed_at():
    notes = {"load": "note: when applied to", "store": "note: conflicting memory effect"}
    expect(placed("load", "after store", "error: across", **notes))


def test_the_notes_of_the_interval_and_location_failures():
    body = """%what = FIND arith.muli
    %where = FIND none.such // note: single location
    transform.as_scope %what after %where : (!op, !op) -> () { // error: a single location
    ^bb0(%s: !op):
    }"""
    expect(schedule(body))


def test_a_scope_may_not_hold_the_schedule():
    body = "%what = transform.test_produce_self_handle_or_forward_operand : () -> !op\n"
    body += "%seq = transform.get_parent_op %what : (!op) -> !op\n"
    body += scoping("").replace("%what", "%seq").replace("{\n", "{ // error: must not contain\n")
    expect(schedule(body))


SHARED = """
func.func private @g(%a: memref<8xf32>, %b: memref<8xf32>, %x: f32) -> f32 attributes {{g}} {{
  %t = memref.alloc() {{load}} : memref<8xf32>
  affine.for %i = 0 to 8 {{
    %v = affine.load %a[%i] : memref<8xf32>
    affine.store %v, %t[%i] : memref<8xf32>
  }} {{load}}
  affine.for %i = 0 to 8 {{
    %v = affine.load %t[7 - %i] : memref<8xf32>
    affine.store %v, %b[%i] : memref<8xf32>
  }} {{store}}
  return %x : f32
}}
func.func @f(%m: memref<8xf32>, %k: memref<8xf32>, %x: f32) -> f32 {{
  %r = call @g(%m, {}, %x) : (memref<8xf32>, memref<8xf32>, f32) -> f32
  return %r : f32
}}"""
FUSE = '%t = transform.apply_registered_pass "affine-loop-fusion" to %s : (!op) -> !op'


@pytest.mark.parametrize(
    "body",
    [
        f"%s = TAGGED g\n{FUSE}",
        "%a = TAGGED load\n%b = TAGGED store\n%what = transform.merge_handles %a, %b : !op\n"
        + scoping(FUSE),
    ],
)
def test_arguments_overlap_if_a_call_says_so(body):
    assert payload_of(expect(schedule(body, SHARED.format("%k")))).count("llvm.noalias") == 2
    with pytest.raises(DiagnosticError, match=r"same memory|pass pipeline failed"):
        xdsl_ext.run_passes(
            xdsl_ext.parse(schedule(body, SHARED.format("%m"))), "transform-interpreter"
        )


BOUND = """
func.func @f(%t: tensor<4xindex>, %v: vector<4xf32>, %mask: vector<4xi1>) {
  %free = arith.constant {free} 0 : index
  %r = linalg.map outs(%t : tensor<4xindex>) (%out: index) {
    %i = linalg.index 0 {index} : index
    linalg.yield %i : index
  }
  %s = vector.mask %mask {
    vector.reduction <add>, %v {masked} : vector<4xf32> into f32
  } : vector<4xi1> -> f32
  return
}"""


@pytest.mark.parametrize(
    ("what", "where", "message"),
    [
        ("index", "", "apart from its parent"),
        ("masked", "", "apart from its parent"),
        ("free", "before %where", "no scope can stand beside"),
    ],
)
def test_ops_that_belong_to_their_parent(what, where, message):
    attempt = scoping("", where).replace("{\n", f"{{ // error: {message}\n", 1)
    expect(schedule(f"%what = TAGGED {what}\n%where = TAGGED masked\n{attempt}", BOUND))


def test_an_observer_hears_of_each_change_that_stays():
    body = f"""%f = FIND func.func
    transform.foreach %f : !op {{
    ^bb0(%each: !op):
      transform.apply_dce to %each : !op
    }}
    {suppressed(f"%what = TAGGED in {scoping(CHANGES['annotate'] + chr(10) + FAILURE)}")}
    %what = TAGGED in
    {scoping(CHANGES["annotate"])}
    transform.alternatives %f : !op {{
    ^bb0(%s: !op):
      transform.apply_cse to %s : !op
    }}"""
    heard = []
    with observing(lambda op: heard.append(op.name.removeprefix("transform."))):
        xdsl_ext.run_passes(xdsl_ext.parse(schedule(body, FOLDABLE)), "transform-interpreter")
    assert heard == ["apply_dce", "as_scope", "alternatives"]


ROW = "memref<12xi32>"
TRIANGLE = f"""
affine.for %i = 0 to affine_map<(d) -> (d)>(%o) {{
  %v = affine.load %a[%i] : {ROW}
  %w = arith.addi %v, %v : i32
  affine.store %w, %a[%i] : {ROW}
}} {{nest}}"""


def under_loop(body):
    return f"func.func @f(%a: {ROW}) {{ affine.for %o = 0 to 12 {{ {body} }} return }}"


def in_scope(body):
    body = body.replace("%a", "%m").replace("%o", "%n")
    return f"scf.scope %a, %o : ({ROW}, index) -> () {{ ^bb0(%m: {ROW}, %n: index): {body} }}"


def test_fusion_in_a_scope_takes_no_counter_for_a_symbol():
    text = under_loop(in_scope(TRIANGLE * 2))
    after = assert_keeps_values(text, "affine-loop-fusion,inline-scopes")
    assert str(after).count("affine.for") == 2


@pytest.mark.parametrize(
    "body",
    [
        TRIANGLE.replace("affine_map<(d) -> (d)>(%o)", "%o"),
        "%k = affine.apply affine_map<()[s] -> (s floordiv 2)>()[%o]"
        + TRIANGLE.replace("(%o)", "(%k)"),
        "%k = arith.minsi %o, %o : index" + TRIANGLE.replace("(%o)", "(%k)"),
    ],
)
def test_an_op_that_loses_its_symbol_to_inlining_is_lowered(body):
    assert "scf.for" in str(assert_keeps_values(under_loop(in_scope(body)), "inline-scopes"))


def test_a_pass_on_a_scope_may_take_a_counter_for_a_symbol():
    text = schedule("%what = TAGGED nest\n" + scoping(FUSE), under_loop(TRIANGLE * 2))
    assert_keeps_values(text, "transform-interpreter")


@pytest.mark.parametrize("operand", ["%n", "%same"])
def test_a_symbol_is_not_moved_to_where_it_would_be_none(operand):
    payload = f"""func.func @f(%a: {ROW}, %k: i32) {{
      %n = arith.index_cast %k {{cast}} : i32 to index
      affine.for %o = 0 to 12 {{
        %same = arith.addi %n, %n {{at}} : index
        %v = affine.load %a[symbol({operand})] : {ROW}
      }}
      return
    }}"""
    body = "%what = TAGGED cast\n%where = TAGGED at\n" + scoping("", "before %where")
    with pytest.raises(DiagnosticError, match="would not be an affine symbol"):
        xdsl_ext.run_passes(xdsl_ext.parse(schedule(body, payload)), "transform-interpreter")


def test_the_body_of_a_scope_sees_parameters_but_no_handles():
    body = """%size = transform.param.constant 7 : i64 -> !i64
      %what = FIND arith.addi
      transform.as_scope %what : (!op) -> () {
      ^bb0(%outer: !op):
        %again = FIND arith.addi in %outer
        transform.as_scope %again : (!op) -> () {
        ^bb0(%inner: !op):
          %sum = FIND arith.addi in %inner
          transform.annotate %sum "size" = %size : !op, !i64
        }
      }"""
    assert "{size = 7 : i64}" in str(assert_keeps_values(schedule(body), "transform-interpreter"))
    with pytest.raises(DiagnosticError, match="using value defined outside the region"):
        xdsl_ext.parse(schedule(body.replace("in %inner", "in %root")))
