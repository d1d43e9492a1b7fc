import pytest
from hypothesis import settings
from studies import forking, new_study
from warm import forks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def warm_starts():
    """Commands and kernels are forks, unless a test gives them its own PYTHONPATH."""
    with forking(also=["openai"]):
        forks.collect_less()
        yield


@pytest.fixture
def study(tmp_path):
    """A copy of the compendium, made as users make theirs."""
    return new_study(tmp_path / "study")
