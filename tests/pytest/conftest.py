import gc
import os
import shutil

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache_folder(tmp_path_factory):
    """Neither a test nor a command that it starts touches the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_collection_finish():
    """The collector would spend a tenth of the run on walking through modules and test items."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("mlir") and not shutil.which("mlir-opt-22"):
        give_up = pytest.fail if os.environ.get("XDSL_EXT_REQUIRE_MLIR") else pytest.skip
        give_up("needs Debian's mlir-22-tools and llvm-22")
