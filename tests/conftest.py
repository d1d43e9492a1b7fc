import pytest
from hypothesis import settings
from studies import new_study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def study(tmp_path):
    """A copy of the compendium, made as users make theirs."""
    return new_study(tmp_path / "study")
