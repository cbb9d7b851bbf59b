"""A `Schedule` acts at once, takes back whatever fails, and writes a script that does the same."""

import inspect
import pickle
import random
import re
import sys
from pathlib import Path

import pytest
from xdsl.dialects.builtin import IntegerAttr, i64

import xdsl_ext
from tests import oracle
from tests.helpers import seeds, signatures
from xdsl_ext import DiagnosticError, Refused, Schedule
from xdsl_ext.analysis.verification import verify

EXAMPLE = Path(__file__).parents[3] / "docs/examples/dense_relu.mlir"
LAYER = EXAMPLE.read_text().partition("\nmodule")[0].replace("512", "24")
PAIR = re.sub(r"  %y = .*return %y", "  return %biased", LAYER, flags=re.S).replace("24", "128")


def start(text=LAYER):
    return Schedule(xdsl_ext.parse(text))


def state(s):
    """The very ops, their uses in order, the text and the script."""
    values = [v for op in s.payload.walk() for v in op.results]
    values += [v for block in s.payload.walk_blocks() for v in block.args]
    uses = [[(use.operation, use.index) for use in value.uses] for value in values]
    return list(s.payload.walk()), uses, str(s.payload), s.script()


def replayed(s, tmp_path):
    (path := tmp_path / "script.mlir").write_text(s.script())
    module = s.original.clone()
    xdsl_ext.run_passes(module, f'transform-interpreter{{schedule="{path}"}}')
    return str(module)


def assert_same_values(before, after):
    (signature,) = signatures(before)
    want, got = (signature.observe(xdsl_ext.function(m, "entry")) for m in (before, after))
    assert not oracle.difference(want, got)


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def registers(s):
    bias, relu = s.match("linalg.generic")
    relu, blocks = s.tile_using_forall(relu, [8, 0])
    bias, _ = s.fuse_into_containing_op(bias, blocks)
    matmul, _ = s.fuse_into_containing_op(s.match("linalg.matmul"), blocks)
    s.comment("A tile that stays\nin registers.")
    step, *_, terms = s.tile_using_for(matmul, [4, 8, 1])
    s.vectorize(step)
    s.unroll(terms, 2)
    s.apply_patterns(s.match("func.func"), "canonicalization", apply_cse=True)


def test_tile_and_fuse(tmp_path):
    module = xdsl_ext.parse(PAIR)
    s = xdsl_ext.Schedule(module)
    tiled, loop = s.tile_using_forall(s.match("linalg.generic"), [32, 64])
    s.fuse_into_containing_op(s.match("linalg.matmul"), loop)
    assert s.payload is module
    assert s.match("linalg.matmul").op.parent_op() is loop.op
    assert repr(tiled) == "<handle to linalg.generic : tensor<32x64xf32>>"
    assert replayed(s, tmp_path) == str(module)
    assert_same_values(s.original, module)


@pytest.mark.mlir
def test_the_script_runs_in_mlir(tmp_path):
    registers(s := start())
    assert "    // A tile that stays\n    // in registers.\n" in s.script()
    theirs = oracle.mlir_opt(LAYER + s.script(), "--transform-interpreter")
    for name in ("scf.forall ", "scf.for ", "linalg.generic", "linalg.matmul"):
        payload = theirs.partition("module attributes")[0]
        assert payload.count(name) == str(s.payload).count(name), name
    assert_same_values(s.original, xdsl_ext.parse(theirs))


def test_a_refusal_is_at_the_call_and_changes_nothing():
    s = start()
    matmul = s.match("linalg.matmul")
    before = state(s)
    with pytest.raises(Refused, match="reduction") as caught:
        line = next_line()
        s.tile_using_forall(matmul, [0, 0, 4])
    assert str(caught.value).startswith(f"{__file__}:{line}:9: error: ")
    assert "s.tile_using_forall(matmul, [0, 0, 4])" in str(caught.value)
    assert state(s) == before and matmul.is_valid
    s.tile_using_for(matmul, [0, 0, 4])


def test_a_step_that_fails_on_its_second_target_is_taken_back_whole():
    s = start()
    _, loop = s.tile_using_for(s.match("linalg.matmul"), [4])
    s.tile_using_for(s.match("linalg.matmul"), [0, 4])
    targets = s.merge_handles(loop, s.match("linalg.fill"))
    before = state(s)
    with pytest.raises(Refused):
        s.apply_licm(targets)
    assert state(s) == before


def test_a_consumed_handle_names_its_consumer():
    s = start()
    matmul = s.match("linalg.matmul")
    line = next_line()
    s.tile_using_for(matmul, [4])
    assert repr(matmul).endswith(f"tile_using_for at {__file__}:{line}>")
    for use in (s.vectorize, len, lambda handle: handle.op):
        with pytest.raises(DiagnosticError, match=rf":{line}:5: note: invalidated by this"):
            use(matmul)
    s.undo()
    assert matmul.op.name == "linalg.matmul"


def test_handles_of_steps_that_are_taken_back_and_of_other_schedules_are_refused():
    s = start()
    tiled, _ = s.tile_using_for(s.match("linalg.matmul"), [4])
    s.undo()
    with pytest.raises(DiagnosticError, match="taken back"):
        s.vectorize(tiled)
    with pytest.raises(DiagnosticError, match="a handle of this schedule"):
        s.vectorize(start().match("linalg.fill"))


def test_wrong_arguments_leave_no_trace():
    s = start()
    matmul = s.match("linalg.matmul")
    before = state(s)
    for error, call in [
        (TypeError, lambda: s.tile_using_for(matmul.op.results[0], [4])),
        (TypeError, lambda: s.tile_using_for(matmul)),
        (ValueError, lambda: s.tile_using_for("linalg.matmul", [4])),
        (TypeError, lambda: s.tile_using_for(matmul, 4)),
        (TypeError, lambda: s.tile_using_for(matmul, [4.5])),
        (TypeError, lambda: s.match(["linalg.fill"])),
        (DiagnosticError, lambda: s.interchange(matmul, [0, 0])),
        (TypeError, lambda: s.apply_patterns(matmul.op.results[0], "canonicalization")),
        (ValueError, s.undo),
    ]:
        with pytest.raises(error):
            call()
        assert state(s) == before


def test_a_payload_op_stands_for_its_handle(tmp_path):
    s = start()
    s.tile_using_for(s.payload.ops.first.body.block.last_op.prev_op, [4])
    s.apply_patterns(s.payload.ops.first, "canonicalization")
    assert replayed(s, tmp_path) == str(s.payload) != str(s.original)


def test_an_attempt_is_taken_back_whole():
    s = start()
    s.generalize(s.match("linalg.fill"))
    before = state(s)
    with s.attempt() as attempt:
        s.comment("This goes too.")
        tiled, _ = s.tile_using_for(s.match("linalg.matmul"), [4])
        with pytest.raises(ValueError, match="2 of 1 steps"):
            s.undo(2)
        s.tile_using_forall(tiled, [0, 0, 4])
    assert not attempt and "reduction" in str(attempt.refusal)
    assert state(s) == before
    with pytest.raises(KeyboardInterrupt), s.attempt():
        s.vectorize(s.match("linalg.matmul"))
        raise KeyboardInterrupt
    assert state(s) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda module: xdsl_ext.run_passes(module, "linalg-generalize-named-ops"),
        lambda module: module.ops.first.attributes.update(mine=IntegerAttr(1, i64)),
        Schedule,
    ],
)
def test_a_change_from_outside_ends_the_schedule(change):
    s = start()
    s.tile_using_for(s.match("linalg.matmul"), [4])
    change(s.payload)
    before = state(s)
    for call in (s.undo, lambda: s.match("linalg.fill")):
        with pytest.raises(DiagnosticError, match="changed outside this schedule"):
            call()
    assert state(s) == before


def test_looking_at_the_payload_does_not():
    registers(s := start())
    assert xdsl_ext.check(s.original, against=s.payload)
    xdsl_ext.function(s.payload, "entry", engine="native")
    verify(s.payload)
    assert type(pickle.loads(pickle.dumps(s.payload.ops.first.properties))) is dict
    s.undo(7)
    assert str(s.payload) == str(s.original)


def test_a_pass_that_schedules_is_one_step(tmp_path):
    s = start()
    before = state(s)
    s.apply_registered_pass(s.match("func.func"), "auto-schedule")
    assert replayed(s, tmp_path) == str(s.payload) != before[2]
    s.undo()
    assert state(s) == before


def test_scopes_and_libraries(tmp_path):
    (library := tmp_path / "library.mlir").write_text("""
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @general(%h: !transform.any_op {transform.consumed}) -> !transform.any_op {
        %g = transform.structured.generalize %h : (!transform.any_op) -> !transform.any_op
        transform.yield %g : !transform.any_op
      }
    }""")
    s = start()
    before = state(s)
    (loop,) = s.as_scope(
        s.match("linalg.matmul"),
        lambda scope: s.tile_using_for(s.match("linalg.matmul", within=scope), [4])[1],
    )
    (generic,) = s.include(library, "general", s.match("linalg.fill"))
    assert (loop.op.name, generic.op.name) == ("scf.for", "linalg.generic")
    assert replayed(s, tmp_path) == str(s.payload)
    s.undo(2)
    assert state(s) == before


def random_step(s, rng):
    def some(*names, **filters):
        found = s.match(*names, **filters)
        return found[rng.randrange(len(found))] if len(found) else s.refuse("there is none")

    def op():
        return some(interface="LinalgOp")

    sizes = [rng.choice([0, 4, 5]) for _ in range(rng.randint(1, 2))] + [3] * rng.randint(0, 1)
    sizes[0] = sizes[0] or 8
    rng.choice(
        [
            lambda: s.tile_using_for(op(), sizes),
            lambda: s.tile_using_forall(op(), sizes),
            lambda: s.fuse(op(), sizes),
            lambda: s.fuse_into_containing_op(op(), some("scf.for", "scf.forall")),
            lambda: s.generalize(op()),
            lambda: s.split(op(), 0, 3),
            lambda: s.vectorize(op()),
            lambda: s.peel(some("scf.for")),
            lambda: s.unroll(some("scf.for"), 2),
            lambda: s.annotate(op(), "seen"),
            lambda: s.apply_patterns(some("func.func"), "canonicalization", apply_cse=True),
            lambda: s.apply_registered_pass(some("func.func"), "linalg-fuse-elementwise-ops"),
            lambda: s.one_shot_bufferize(s.root),
        ]
    )()


@pytest.mark.parametrize("seed", seeds(4))
def test_random_steps_and_undoing(seed, tmp_path):
    rng, s = random.Random(seed), start()
    earlier = []
    for _ in range(10):
        before = state(s)
        if earlier and rng.random() < 0.3:
            s.undo()
            assert state(s) == earlier.pop()
            continue
        try:
            with s.attempt() as attempt:
                random_step(s, rng)
        except (DiagnosticError, ValueError):
            attempt = False
        if attempt:
            earlier.append(before)
        else:
            assert state(s) == before
    verify(s.payload)
    assert replayed(s, tmp_path) == str(s.payload)
    assert_same_values(s.original, s.payload)


def test_a_call_costs_the_same_in_any_module():
    def calls(size):
        type = "tensor<8xf32>"
        add = f"linalg.add ins(%x, %x : {type}, {type}) outs(%x : {type}) -> {type}"
        body = "\n".join(f"%{n} = {add}" for n in range(size))
        s = start(f"func.func @f(%x: {type}) {{ {body} return }}")
        ops, count = [handle.op for handle in s.match("linalg.add")], 0

        def profile(*_):
            nonlocal count
            count += 1

        sys.setprofile(profile)
        try:
            s.tile_using_for(s.handle_to(ops[-2]), [4])
            s.undo()
            with s.attempt():
                s.tile_using_for(s.handle_to(ops[-1]), [4, 4])
            s.vectorize(s.tile_using_forall(s.handle_to(ops[-1]), [4])[0])
        finally:
            sys.setprofile(None)
        return count

    _, small, large = map(calls, (2, 10, 100))
    assert large <= 1.02 * small
