import pytest

import xdsl_ext
from benchmarks.programs import deep_nests
from xdsl_ext.diagnostics import handled_by


@pytest.mark.parametrize(
    "pipeline",
    [
        "affine-loop-fusion{remarks}",
        "affine-loop-tile{remarks}",
        "affine-parallelize{remarks}",
        "auto-schedule",
    ],
)
def test_a_nest_that_is_too_deep_is_left_whole_with_a_remark(pipeline):
    module, remarks = xdsl_ext.parse(deep_nests(20)), []
    with handled_by(remarks.append):
        xdsl_ext.run_passes(module, pipeline)
    assert str(module).count("affine.for") == 40
    assert 1 <= len(remarks) <= 2
    assert all("more than 16 loops deep" in remark.message for remark in remarks)
