import gc
import os
from contextlib import ExitStack

import pytest
from hypothesis import settings
from studies import forking, new_study
from warm import forks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

LONGEST = ("test_local.py", "test_rebuild.py", "test_build.py")


def pytest_configure(config):
    """Commands and kernels are forks, unless a test gives them its own PYTHONPATH."""
    gc.disable()  # Until the imports are done.
    if forks.ADDRESS not in os.environ:  # Workers share one server.
        config.add_cleanup((stack := ExitStack()).close)
        stack.enter_context(forking(also=["openai"]))


def pytest_collection_modifyitems(items):
    """The long files start first, so that no core stands idle at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)
    forks.collect_less()


@pytest.fixture
def study(tmp_path):
    """A copy of the compendium, made as users make theirs."""
    return new_study(tmp_path / "study")
