import pytest

from benchmarks.loops import Case


@pytest.fixture(scope="session")
def case():
    """An SCR plant that no benchmark uses, with a model of its own history."""
    return Case("scr", 11, history_days=3, trial_days=0.3)
