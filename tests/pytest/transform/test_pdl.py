"""`pdl_match`."""

import pytest

from tests.pytest.transform.schedules import expect, schedule

PAYLOAD = """
func.func @f(%x: i32, %y: f32) {
  %pair:2 = "test.pair"() : () -> (i32, f32)
  "test.use"(%pair#0) {weight = 1.0 : f32} : (i32) -> ()
  "test.use"(%pair#1) {weight = 2 : i32} : (f32) -> ()
  "test.use"(%pair#0, %pair#1) : (i32, f32) -> ()
  "test.use"(%x, %x, %y) : (i32, i32, f32) -> ()
  return
}"""
PAIR = '%ts = pdl.types\n%pair = pdl.operation "test.pair" -> (%ts : !pdl.range<type>)\n'


def matching(pattern, use):
    body = f"""
    transform.with_pdl_patterns %root : !op {{
    ^bb0(%outer: !op):
      pdl.pattern @p : benefit(1) {{
        {pattern}
        pdl.rewrite %op with "transform.dialect"
      }}
      transform.sequence %outer : !op failures(propagate) {{
      ^bb0(%inner: !op):
        {use}
      }}
    }}"""
    return schedule(body, PAYLOAD)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ('%op = pdl.operation "test.use"', 0),
        ('%vs = pdl.operands\n%op = pdl.operation "test.use"(%vs : !pdl.range<value>)', 4),
        ('%v = pdl.operand\n%op = pdl.operation "test.use"(%v : !pdl.value)', 2),
        (
            """%v = pdl.operand
            %vs = pdl.operands
            %op = pdl.operation (%v, %v, %vs : !pdl.value, !pdl.value, !pdl.range<value>)""",
            1,
        ),
        (
            """%ts = pdl.types : [i32, f32]
            %vs = pdl.operands : %ts
            %op = pdl.operation (%vs : !pdl.range<value>)""",
            1,
        ),
        (PAIR + "%v = pdl.result 1 of %pair\n%op = pdl.operation (%v : !pdl.value)", 1),
        (PAIR + "%vs = pdl.results of %pair\n%op = pdl.operation (%vs : !pdl.range<value>)", 1),
        (
            """%t = pdl.type : f32
            %a = pdl.attribute : %t
            %v = pdl.operand
            %op = pdl.operation (%v : !pdl.value) {"weight" = %a}""",
            1,
        ),
        (
            """%a = pdl.attribute = 2 : i32
            %vs = pdl.operands
            %op = pdl.operation (%vs : !pdl.range<value>) {"weight" = %a}""",
            1,
        ),
    ],
)
def test_patterns(check, pattern, count):
    use = f"%m = transform.pdl_match @p in %inner : (!op) -> !op\nCOUNT %m // remark: {count} : i64"
    check(matching(pattern, use))


def test_unknown_pattern(check):
    use = (
        "%m = transform.pdl_match @q in %inner : (!op) -> !op // error: could not find pattern '@q'"
    )
    check(matching('%op = pdl.operation "test.use"', use))


@pytest.mark.parametrize(
    "extra",
    [
        'pdl.apply_native_constraint "c"(%op : !pdl.operation) // error: native PDL constraints',
        """%other = pdl.operation (%v : !pdl.value) // error: several roots
        pdl.apply_native_constraint "c"(%other : !pdl.operation)""",
    ],
)
def test_unsupported_patterns_are_named(extra):
    pattern = f"%v = pdl.operand\n%op = pdl.operation (%v : !pdl.value)\n{extra}"
    expect(matching(pattern, "%m = transform.pdl_match @p in %inner : (!op) -> !op"))
