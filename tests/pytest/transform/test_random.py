"""Random schedules on random programs with loops, branches, calls and buffers that overlap."""

import itertools
import random

import pytest

import xdsl_ext
from tests.helpers import assert_keeps_values, seeds
from tests.pytest.transform.schedules import expect, payload_of, schedule
from tests.pytest.transform.test_isolation import FAILURE, scoping, suppressed
from xdsl_ext.analysis.verification import verify

CANONICALIZE = "transform.apply_patterns to %s { transform.apply_patterns.canonicalization } : !op"
STEPS = [
    "",
    "transform.apply_cse to %s : !op",
    "transform.apply_dce to %s : !op",
    "%loops = FIND scf.for in %s\ntransform.apply_licm to %loops : !op",
    '%t = transform.apply_registered_pass "loop-invariant-code-motion" to %s : (!op) -> !op',
    CANONICALIZE,
    f"""transform.alternatives %s : !op {{
    ^bb0(%first: !op):
      {CANONICALIZE.replace("%s", "%first")}
      {FAILURE}
    }}, {{
    ^bb0(%second: !op):
      transform.apply_cse to %second : !op
    }}""",
]
BUFFER = "memref<i32>"


def random_block(rng, values, tags, depth=0):
    """The lines of a block, and its last value. The op with result `%vN` has the tag `tN`."""
    lines, values = [], list(values)
    for n in itertools.islice(tags, 2 if depth else 7):
        a, b = rng.choices(values, k=2)
        at, tag = rng.choice(["%m", "%k", "%view", "%own", "%either"]), f"{{t{n}}}"
        kind = rng.choice(["add", "div", "load", "store", "call", *["for", "if"] * (depth < 2)])
        if kind == "store":
            lines.append(f"memref.store {a}, {at}[] {tag} : {BUFFER}")
            continue
        if kind in ("for", "if"):
            inside = [*values, f"%acc{n}"] if kind == "for" else values
            body, last = random_block(rng, inside, tags, depth + 1)
            region = f"{{\n{body}\nscf.yield {last} : i32\n}}"
            end = rng.choice(["%zero", "%one", "%two", "%few"])
            op = {
                "for": f"scf.for %i{n} = %zero to {end} step %one iter_args(%acc{n} = {a}) -> i32 : i32 {region}",
                "if": f"scf.if {rng.choice(['%flag', '%true'])} -> i32 {region} else {{ scf.yield {a} : i32 }}",
            }[kind] + f" {tag}"
        else:
            op = {
                "add": f"arith.addi {a}, {b} {tag} : i32",
                "div": f"arith.divsi {a}, %two {tag} : i32",
                "load": f"memref.load {at}[] {tag} : {BUFFER}",
                "call": f"func.call @swap({at}, {a}) {tag} : ({BUFFER}, i32) -> i32",
            }[kind]
        lines.append(f"%v{n} = {op}")
        values.append(f"%v{n}")
    return "\n".join(lines), values[-1]


def random_program(rng):
    """A payload, and its ops that have a tag, by number."""
    body, last = random_block(rng, ["%one", "%x"], itertools.count())
    text = f"""func.func private @swap(%m: {BUFFER}, %new: i32) -> i32 {{
      %old = memref.load %m[] : {BUFFER}
      memref.store %new, %m[] : {BUFFER}
      return %old : i32
    }}
    func.func @f(%x: i32, %flag: i1, %m: {BUFFER}, %k: {BUFFER}) -> (i32, i32) attributes {{f}} {{
      %true = arith.constant true
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      %few = arith.andi %x, %two : i32
      %view = memref.cast %m : {BUFFER} to {BUFFER}
      %own = memref.alloca() : {BUFFER}
      memref.store %x, %own[] : {BUFFER}
      %either = arith.select %flag, %own, %k : {BUFFER}
      {body}
      %kept = memref.load %own[] : {BUFFER}
      return {last}, %kept : i32, i32
    }}"""
    ops = [op for op in xdsl_ext.parse(text).walk() if any(key[0] == "t" for key in op.attributes)]
    return text, dict(enumerate(ops))


def random_scope(rng, tagged, ending=""):
    first = rng.randrange(len(tagged) - 2)
    members = rng.sample(range(first, first + 3), rng.choice([1, 1, 2, 3]))
    outside = [n for n, op in tagged.items() if not any(tagged[m].is_ancestor(op) for m in members)]
    anchor = rng.choice(outside)
    lines = [f"%h{n} = TAGGED t{n}" for n in (anchor, *members)]
    lines.append(f"%what = transform.merge_handles {', '.join(f'%h{n}' for n in members)} : !op")
    where = rng.choice(["", f"before %h{anchor}", f"after %h{anchor}"])
    lines.append(scoping(f"{rng.choice(STEPS)}\n{ending}", where))
    return suppressed("\n".join(lines))


@pytest.mark.parametrize("seed", seeds(6))
def test_scopes_and_cleanups_keep_the_values(seed):
    rng = random.Random(seed)
    payload, tagged = random_program(rng)
    body = [random_scope(rng, tagged) for _ in range(6)]
    body += ["%s = TAGGED f", rng.choice(STEPS)]
    verify(assert_keeps_values(schedule("\n".join(body), payload), "transform-interpreter"))


@pytest.mark.parametrize("seed", seeds(3))
def test_scopes_that_fail_leave_no_trace(seed):
    rng = random.Random(seed)
    payload, tagged = random_program(rng)
    body = "\n".join(random_scope(rng, tagged, FAILURE) for _ in range(6))
    assert payload_of(expect(schedule(body, payload))) == payload_of(expect(payload))


def random_branches(rng):
    """Blocks that branch forwards, and backwards only on a condition that is false."""
    lines, last = [], rng.randint(2, 5)
    for n in range(-1, last):
        values = ["%x", "%zero", *[f"%a{n}"] * (n >= 0)]
        lines += [f"^b{n}(%a{n}: i32):"] * (n >= 0)
        if rng.random() < 0.6:
            lines.append(f"%v{n + 1} = arith.addi {rng.choice(values)}, {rng.choice(values)} : i32")
            values.append(f"%v{n + 1}")
        targets = [*rng.choices(range(n + 1, last + 1), k=2), rng.randrange(last)]
        on, other, back = (f"^b{target}({rng.choice(values)} : i32)" for target in targets)
        branches = [
            f"cf.br {on}",
            f"cf.cond_br %flag, {on}, {other}",
            f"cf.cond_br %false, {back}, {on}",
            f"cf.switch {rng.choice(values)} : i32, [default: {on}, 0: {other}]",
        ]
        lines.append(rng.choice(branches))
    return f"""func.func @f(%x: i32, %flag: i1) -> i32 {{
      %zero = arith.constant 0 : i32
      %false = arith.constant false
      {chr(10).join(lines)}
    ^b{last}(%r: i32):
      return %r : i32
    }}"""


@pytest.mark.parametrize("seed", seeds(12))
def test_canonical_branches_keep_the_values_and_no_dead_block(seed):
    text = schedule(f"%s = FIND func.func\n{CANONICALIZE}", random_branches(random.Random(seed)))
    module = assert_keeps_values(text, "transform-interpreter")
    _, *blocks = module.body.block.first_op.body.blocks
    assert all(block.predecessors() for block in blocks) and "%false" not in str(module)
