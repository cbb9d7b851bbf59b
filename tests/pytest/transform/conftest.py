import pytest

from tests.pytest.transform.schedules import expect, expect_of_mlir


@pytest.fixture(params=["ours", pytest.param("mlir", marks=pytest.mark.mlir)])
def check(request):
    """Check the diagnostics that a text states: once against ours, once against MLIR's."""
    return expect if request.param == "ours" else expect_of_mlir
