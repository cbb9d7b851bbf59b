"""Packing the operands of structured ops, and folding the packs."""

from tests.helpers import seeds
from tests.pytest.layout.programs import Generic, assert_keeps, shuffled
from xdsl_ext import Refused


def test_random_ops_keep_their_values():
    packed = 0
    for seed in (trials := seeds(50)):
        case = Generic(seed)

        def steps(s, rng=case.rng, loops=case.loops):
            op = s.pack(
                s.match("linalg.generic"), [rng.choice([0, 0, 1, 2, 4]) for _ in range(loops)]
            )
            for operand in range(3):
                if (pack := op.ops[0].operands[operand].owner) and getattr(pack, "layout", None):
                    outer, inner = (
                        shuffled(rng, len(n)) for n in (pack.layout.outer, pack.layout.inner)
                    )
                    op, *_ = s.pack_transpose(
                        s.handle_to(pack), op, outer_perm=outer, inner_perm=inner
                    )
            if rng.random() < 0.5:
                s.apply_patterns(s.match("func.func"), "canonicalization", "decompose_pack_unpack")

        try:
            assert_keeps(case.text, steps, case.arguments)
            packed += 1
        except Refused:
            pass
    assert packed > len(trials) / 3
