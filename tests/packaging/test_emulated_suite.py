"""`make platforms` is slow and seldom run, so a renamed helper must not break it unseen."""

from tests.platforms import emulated


def test_the_emulated_suite_still_loads():
    assert [name for name in vars(emulated) if name.startswith("test_")]
