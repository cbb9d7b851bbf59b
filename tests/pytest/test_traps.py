"""Small programs aimed at known faults of fusion and tiling. Each names its pass on line 1."""

from pathlib import Path

import pytest

from tests import oracle
from xdsl_ext import DiagnosticError, Verdict, check, parse, run_passes

TRAPS = {path.stem: path.read_text() for path in sorted(Path(__file__).parents[1].glob("traps/*"))}

# These schedules ask for what cannot be done, with the reason that they must be given.
REFUSED = {
    "forall-reduction-dim": "tile_reduction_using_forall",
    "forall-reduction-dim-size-one": "tile_reduction_using_forall",
    "fuse-fill-into-reduction-loop": "could overwrite their work",
    "handle-lists-op-twice": "more than once",
    "handle-used-after-tiling": "handle invalidated",
    "jam-against-a-dependence": "would overtake",
    "pad-minimum-with-zero": "not neutral",
    "pad-sum-of-exp": "not neutral",
    "vectorize-shifted-copy-in-place": "may overlap",
}

MLIR_MISCOMPILES = {
    "affine-call-in-producer",
    "affine-global-changed-by-call",
    "affine-in-place-then-stencil",
    "affine-jacobi-copy-back",
    "affine-non-affine-gather",
    "affine-prefix-sum-read-reversed",
    "affine-reverse-in-place",
    "affine-row-sum-partly-read",
    "affine-strided-producer-dense-consumer",
    "affine-subview-write-between",
    "affine-vector-wider-read",
    "linalg-output-partly-written",
    "linalg-producer-reads-outs-broadcast",
    "linalg-producer-with-side-effect",
}
MLIR_CRASHES = {"affine-sibling-iter-args"}


def pipeline_of(text):
    return text.split("\n")[0].removeprefix("// pass: ")


@pytest.mark.parametrize("name", sorted(TRAPS.keys() - REFUSED))
def test_values_are_kept(name):
    report = check(parse(TRAPS[name]), pipeline_of(TRAPS[name]))
    assert report, str(report)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_say_why(name):
    with pytest.raises(DiagnosticError, match=REFUSED[name]):
        run_passes(parse(TRAPS[name]), pipeline_of(TRAPS[name]))


@pytest.mark.mlir
@pytest.mark.parametrize(
    "name", sorted({name for name in TRAPS if name.startswith(("affine", "linalg"))} - MLIR_CRASHES)
)
def test_check_judges_what_mlir_makes_of_them(name):
    text = TRAPS[name]
    fused = oracle.mlir_opt(text, f"--pass-pipeline=builtin.module({pipeline_of(text)})")
    verdict = check(parse(text), against=parse(fused)).verdict
    assert verdict is (Verdict.DIFFER if name in MLIR_MISCOMPILES else Verdict.AGREE)
