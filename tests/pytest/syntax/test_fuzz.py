"""Mutants of the lit tests are read and printed, or refused with a message of their own."""

import random
import re
import traceback
from functools import cache
from io import StringIO
from pathlib import Path

from xdsl.utils.exceptions import DiagnosticException, ParseError

import xdsl_ext
from tests.helpers import seeds
from xdsl_ext.compat.assertions import what_was_expected
from xdsl_ext.compat.printer import MLIRPrinter

PACKAGE = Path(xdsl_ext.__file__).parent
LIT_TESTS = Path(__file__).parents[2] / "filecheck"
LONGEST_SAMPLE = 3000

TOKEN = re.compile(r'\s*(?:"[^"\n]*"|->|\d+|x(?=[\d?[a-z]+\d)|[%@^#!]?[\w.$]+|\S)')
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "7",
    "64",
    "1.5",
    "?",
    "4294967296",
    "-9223372036854775808",
    "99999999999999999999",
]
TYPES = [
    "i1",
    "i8",
    "i64",
    "ui8",
    "index",
    "f16",
    "f32",
    "none",
    "complex<f32>",
    "vector<f32>",
    "vector<[4]xi1>",
    "tensor<f32>",
    "tensor<*xf32>",
    "tensor<?x0xindex>",
    "memref<f32>",
    "memref<*xf32>",
    "memref<?x?xi32>",
    "!transform.any_op",
    "!transform.param<i64>",
    "()->()",
]
ATTRIBUTES = [
    "unit",
    "true",
    "1",
    "-1",
    '""',
    "@f",
    "[]",
    "[1]",
    "[[]]",
    "{}",
    "array<i64>",
    "array<i32:1>",
    "array<i64:-1,9>",
    "dense<1>:tensor<2xi64>",
    "affine_map<()->()>",
    "affine_map<(i)[n]->(i+n,0)>",
    "f32",
]


def delete(tokens, at, rng):
    del tokens[at : at + rng.choice([1, 1, 2, 2, 3, 5])]


def duplicate(tokens, at, rng):
    tokens[at:at] = tokens[at : at + rng.choice([1, 2, 2, 3])]


def truncate(tokens, at, rng):
    del tokens[at:]


def swap(tokens, at, rng):
    """Two tokens that begin alike, such as two values, so that the text may still parse."""
    alike = [n for n, token in enumerate(tokens) if token.strip()[0] == tokens[at].strip()[0]]
    other = rng.choice(alike)
    tokens[at], tokens[other] = tokens[other], tokens[at]


def on_tokens(change):
    def mutate(text, rng):
        tokens = TOKEN.findall(text)
        change(tokens, rng.randrange(len(tokens)), rng)
        return "".join(tokens)

    return mutate


def replacing(pattern, choices, everywhere=False):
    """Change one match. Changing its equals too keeps the uses of a type in step."""

    def mutate(text, rng):
        if not (matches := list(re.finditer(pattern, text, re.MULTILINE))):
            return text
        found, new = rng.choice(matches), rng.choice(choices)
        if everywhere:
            return re.sub(pattern, lambda m: new if m[0] == found[0] else m[0], text)
        return text[: found.start()] + found.expand(new) + text[found.end() :]

    return mutate


TYPE = r"\b(?:(?:tensor|memref|vector)<[^<>]*>|[if]\d+\b|index\b)|!transform\.any_\w+"
MUTATIONS = [
    *map(on_tokens, [delete, duplicate, truncate, swap]),
    replacing(r"(?<![\w%^#.])\d+|(?<=\dx)\d+", NUMBERS),
    replacing(TYPE, TYPES),
    *3 * [replacing(TYPE, TYPES, everywhere=True)],
    *2 * [replacing(r"(?<=\w = )(?:\w+<(?:->|[^<>])*>|\[[^][]*\]|[-\w@]+ : \w+)", ATTRIBUTES)],
    replacing(r", [^][,(){}<>\n]+|\w+ = [^,{}\n]+, ", ["", r"\g<0>\g<0>"]),
    replacing(r"^.*[^{\n]\n", ["", r"\g<0>\g<0>"]),
]


def printed(module, generic):
    stream = StringIO()
    MLIRPrinter(stream, print_generic_format=generic).print_op(module)
    return stream.getvalue()


@cache
def samples():
    """Each chunk of the lit tests, or each function of a chunk that is long."""
    found = []
    for path in sorted(LIT_TESTS.rglob("*.mlir")):
        for chunk in path.read_text().split("// -----"):
            chunk = re.sub(r"^\s*//.*\n", "", chunk, flags=re.MULTILINE)
            aliases = "".join(re.findall(r"^[#!].*\n", chunk, re.MULTILINE))
            functions = re.findall(r"^func\.func .*\n(?: .*\n|\^.*\n)+}", chunk, re.MULTILINE)
            found += [chunk] if len(chunk) < LONGEST_SAMPLE else [aliases + f for f in functions]
    return [sample for sample in found if sample.strip()]


@cache
def generic_form(text):
    try:
        return printed(xdsl_ext.parse(text, True), generic=True)
    except xdsl_ext.DiagnosticError:
        return None


def rewired(text, rng):
    """The generic form after a change to one op that editing tokens would hardly ever make."""
    module = xdsl_ext.parse(text, True)
    ops = list(module.walk())
    op, values = rng.choice(ops), [value for op in ops for value in op.operands]
    if op.properties and rng.random() < 0.5:
        name = rng.choice(list(op.properties))
        old = op.properties.pop(name)
        others = [new for other in ops for new in other.properties.values() if new != old]
        if alike := [new for new in others if type(new) is type(old)]:
            op.properties[name] = rng.choice(alike)
    elif values:
        operands, at = list(op.operands), rng.randint(0, len(op.operands))
        operands[at : at + rng.randrange(2)] = rng.choices(values, k=rng.randrange(2))
        op.operands = operands
    return printed(module, generic=True)


def mutant(seed):
    """Mutants of valid samples get further, so the tests of errors are passed over at first."""
    rng = random.Random(seed)
    drawn = rng.sample(samples(), 4)
    original = next((sample for sample in drawn if generic_form(sample)), drawn[0])
    if generic_form(original) and rng.random() < 0.3:
        return rewired(original, rng)
    text = original = rng.choice([original, generic_form(original) or original])
    while text == original:
        text = rng.choice(MUTATIONS)(original, rng)
    return text


def is_our_crash(refusal):
    """Whether the message only wraps a Python exception from code of this package."""
    cause = refusal.__cause__
    if cause is None or isinstance(cause, DiagnosticException | ParseError):
        return False
    files = [Path(frame.filename) for frame in traceback.extract_tb(cause.__traceback__)]
    return what_was_expected(cause) in refusal.diagnostic.message and files[-1].is_relative_to(
        PACKAGE
    )


def exercise(text):
    try:
        module = xdsl_ext.parse(text, True)
    except xdsl_ext.DiagnosticError as refusal:
        if is_our_crash(refusal):
            raise
        return
    for generic in (False, True):
        xdsl_ext.parse(printed(module, generic), True)


def test_no_mutant_crashes():
    for seed in seeds(150):
        text = mutant(seed)
        try:
            exercise(text)
        except Exception as crash:
            crash.add_note(f"in mutant {seed}:\n{text}")
            raise
