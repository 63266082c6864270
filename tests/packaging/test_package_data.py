import tomllib

from tests.support import ROOT

BUILT = {".py", ".pyc", ".so", ".pyd"}


def test_every_file_of_the_packages_goes_into_the_wheel():
    """An editable install finds a file that the wheel lacks, so no other quick test would notice."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    present, packed = set(), set()
    for folder in project["package-dir"].values():
        present |= {path for path in (ROOT / folder).rglob("[!.]*") if path.is_file()}
        for package in (ROOT / folder).rglob("__init__.py"):
            packed |= {path for each in project["package-data"]["*"] for path in package.parent.glob(each)}
    assert packed
    assert not {path for path in present - packed if path.suffix not in BUILT}
