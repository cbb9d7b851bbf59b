"""Checking a program against an edited copy of its text."""

from xdsl_ext import Verdict, check, parse


def against(text, old, new, **options):
    assert old in text
    return check(parse(text, True), against=parse(text.replace(old, new), True), **options)


def assert_differs(report, message=""):
    assert report.verdict is Verdict.DIFFER, str(report)
    assert message in str(report)


def assert_cannot_tell(report, message):
    assert report.verdict is Verdict.UNKNOWN, str(report)
    assert message in str(report)


def elementwise(type, body, **constants):
    """A function from %x, %y and %z to %r. `body` writes T for their type."""
    value = "dense<{}>" if "<" in type else "{}"
    lines = [f"%{name} = arith.constant {value.format(c)} : T" for name, c in constants.items()]
    text = "\n".join(["func.func @f(%x: T, %y: T, %z: T) -> T {", *lines, body, "return %r : T }"])
    return text.replace("T", type)
