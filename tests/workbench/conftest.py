import pytest

from tests.browser import chromium
from tests.workbench.served import workbench, write_plant


@pytest.fixture
def bench(tmp_path):
    (folder := tmp_path / "bench").mkdir()
    write_plant(folder)
    with workbench(folder) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
