"""xDSL asserts much of what it should check, and some of its checks name no remedy."""

import re
from traceback import extract_tb, walk_tb

from xdsl.irdl import AnyOf

_CLASS_TEST = re.compile(r"assert (?:isa|isinstance)\((?:self\.)?([\w.]+), (.+)\)$")


def what_was_expected(crash: Exception) -> str:
    """The check that a parser or a verifier failed, in words."""
    statement = extract_tb(crash.__traceback__)[-1].line or ""
    if found := _CLASS_TEST.match(statement):
        subject, classes = re.sub("[._]", " ", found[1]), found[2].replace("[Attribute]", "")
        return f"expected the {subject} to be {classes.replace('|', 'or')}"
    if isinstance(crash, AssertionError) and statement.startswith("assert "):
        return f"expected that `{statement.removeprefix('assert ')}`"
    if isinstance(crash, NotImplementedError):
        return "xDSL does not support this combination of attributes and types"
    return f"{type(crash).__name__} in `{statement}`" + (f": {crash}" if str(crash) else "")


def with_alternatives(failure: BaseException) -> str:
    """Its text. "Unexpected attribute" is followed by the kinds that the constraint allows."""
    cause = failure
    while cause.__cause__:
        cause = cause.__cause__
    frames = [frame for frame, _ in walk_tb(cause.__traceback__)]
    constraint = frames[-1].f_locals.get("self") if frames else None
    if isinstance(constraint, AnyOf) and (kinds := constraint.get_bases()):
        return f"{failure}; expected {' or '.join(sorted(kind.__name__ for kind in kinds))}"
    return str(failure)
