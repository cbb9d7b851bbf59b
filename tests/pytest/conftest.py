import os
import shutil

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("mlir") and not shutil.which("mlir-opt-22"):
        give_up = pytest.fail if os.environ.get("XDSL_EXT_REQUIRE_MLIR") else pytest.skip
        give_up("needs Debian's mlir-22-tools and llvm-22")
