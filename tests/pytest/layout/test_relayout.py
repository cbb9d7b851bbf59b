"""`linalg.pack` and `linalg.unpack` on both engines, and through tiling, fusion and lowering."""

import re
from contextlib import suppress

import numpy as np
import pytest

from tests.helpers import seeds
from tests.pytest.layout.programs import Relayout, assert_keeps, count, run
from xdsl_ext import Refused, parse

KINDS = pytest.mark.parametrize("kind", ["pack", "unpack"])


@KINDS
def test_each_element_goes_to_its_tile(kind):
    for seed in seeds(10):
        case = Relayout(seed, kind)
        source, dest = case.arguments[:2]
        want, tile_of = np.full_like(dest, 77), dict(zip(case.inner, case.tiles))
        for at in np.ndindex(*case.flat):
            outer = (at[axis] // tile_of.get(axis, 1) for axis in case.outer)
            place = (*outer, *(at[axis] % tile_of[axis] for axis in case.inner))
            to, origin = (place, at) if kind == "pack" else (at, place)
            want[to] = source[origin]
        np.testing.assert_array_equal(run(parse(case.text), case.arguments)[0], want + dest)


@KINDS
def test_native_code_agrees(kind):
    for seed in seeds(4):
        case = Relayout(seed, kind, ["f32", "i8", "f64"][seed % 3], largest=40)
        assert_keeps(case.text, lambda s: None, case.arguments, ["native"])


@KINDS
@pytest.mark.parametrize("step", ["tile", "threads", "fuse", "lower", "bufferize"])
def test_values_are_kept(kind, step):
    for seed in seeds(6):
        case = Relayout(seed + 100, kind)

        def steps(s, case=case):
            op, rng = s.match(f"linalg.{kind}"), case.rng
            sizes = [rng.randint(step == "threads", 5) for _ in range(case.rank)]
            match step:
                case "tile":
                    s.tile_using_for(op, sizes)
                case "threads":
                    s.tile_using_forall(op, num_threads=sizes)
                case "fuse":
                    s.fuse(s.match("linalg.add"), [rng.choice([0, 1, 2, 4, 3]) for _ in case.shape])
                case "lower":
                    getattr(s, f"lower_{kind}")(op, one_tile_as_slice=rng.random() < 0.7)
                    assert not count(s.payload, f"linalg.{kind}")
                case _:
                    s.one_shot_bufferize(s.root)
            if rng.random() < 0.5:
                s.apply_patterns(s.match("func.func"), "canonicalization")

        assert_keeps(case.text, steps, case.arguments)


@KINDS
def test_they_fuse_into_the_loop_of_their_producer(kind):
    fused = 0
    for seed in (trials := seeds(15)):
        case = Relayout(seed, kind, largest=17)
        x = re.search(r"%x: (tensor<.*?>)", case.text)[1]
        producer = f"%n = linalg.negf ins(%x : {x}) outs(%x : {x}) -> {x}\n%r = linalg.{kind} %n"

        def steps(s, rng=case.rng, rank=case.rank):
            sizes = [rng.choice([2, 4, 8]), *(rng.choice([0, 0, 3, 8]) for _ in range(rank - 1))]
            if rng.random() < 0.3:
                _, loop = s.tile_using_forall(s.match("linalg.negf"), num_threads=sizes)
            else:
                _, loop, *_ = s.tile_using_for(s.match("linalg.negf"), sizes)
            s.fuse_consumer(s.match(f"linalg.{kind}"), loop)

        with suppress(Refused):
            assert_keeps(
                case.text.replace(f"%r = linalg.{kind} %x", producer), steps, case.arguments
            )
            fused += 1
    assert fused > len(trials) / 4
