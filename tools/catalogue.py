"""Keeps the Chinese catalogue in step with the source: `python -m tools.catalogue`, or `make catalogue`.

It adds new messages, drops unused ones, compiles the result, and lists what has no translation, each after a
short id. Translate those in any editor of .po files, or give `--add` lines of "id translation" on stdin.
"""

import argparse
import ast
import hashlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from babel.messages import Catalog, extract, mofile, pofile

ROOT = Path(__file__).parents[1]
CATALOGUE = ROOT / "edge/fluesense/locale/zh/LC_MESSAGES/fluesense.po"
PACKAGES = [ROOT / "edge/fluesense", ROOT / "trainer/fluesense_trainer"]


class Entry(NamedTuple):
    text: str
    context: str = ""

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.context}\n{self.text}".encode()).hexdigest()[:5]


def sources(*suffixes: str) -> list[Path]:
    return sorted(path for package in PACKAGES for path in package.rglob("*") if path.suffix in suffixes)


def calls_in(tree: ast.AST) -> Iterator[tuple[ast.Call, Entry | None]]:
    """Each call that marks a message. The entry is None if its text is no literal."""
    for call in ast.walk(tree):
        name = getattr(call.func, "id", "") if isinstance(call, ast.Call) else ""
        if name in ("_", "Template", "in_context"):
            words = [getattr(each, "value", None) for each in call.args]
            words = words[::-1] if name == "in_context" else words
            yield call, Entry(*words) if words and all(isinstance(each, str) for each in words) else None


def help_in(tree: ast.AST) -> Iterator[str]:
    """What `--help` shows: each option's help, and each command's docstring."""
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "help":
            yield ast.literal_eval(node.value)
        elif isinstance(node, ast.FunctionDef) and "click.command()" in map(ast.unparse, node.decorator_list):
            yield ast.get_docstring(node) or ""


def used() -> set[Entry]:
    """Python is read by `ast`, which also finds a message that is deep inside the values of another."""
    trees = [ast.parse(path.read_bytes()) for path in sources(".py")]
    entries = {entry for tree in trees for _call, entry in calls_in(tree) if entry}
    entries |= {Entry(text) for tree in trees for text in help_in(tree)}
    keywords = {"_": None, "in_context": ((1, "c"), 2)}
    for path in sources(".html"):
        found = extract.extract_from_file(
            "jinja2.ext:babel_extract",
            path,
            keywords,
            options={"silent": "false"},
        )
        entries |= {Entry(text, context or "") for _line, text, _comments, context in found}
    return entries


def read(path: Path = CATALOGUE) -> dict[Entry, str]:
    catalogue = pofile.read_po(io.BytesIO(path.read_bytes()), abort_invalid=True)
    return {
        Entry(each.id, each.context or ""): "" if each.fuzzy else each.string for each in catalogue if each.id
    }


def write(translations: dict[Entry, str], path: Path = CATALOGUE) -> Catalog:
    """Sorted, and with no dates or line numbers, so that changes to different messages merge."""
    catalogue = Catalog(locale="zh", fuzzy=False)
    for entry in sorted(translations):
        catalogue.add(entry.text, translations[entry], context=entry.context or None).flags.clear()
    with path.open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Language: zh\\nContent-Type: text/plain; charset=utf-8\\n"\n\n')
        pofile.write_po(file, catalogue, width=0, omit_header=True)
    return catalogue


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", action="store_true", help=r"read translations; \n is a line break")
    lines = sys.stdin.read().splitlines() if parser.parse_args().add else []
    given = dict(line.replace(r"\n", "\n").split(" ", 1) for line in lines if line.strip())
    known = read()
    translations = {entry: known.get(entry, "") for entry in used()}
    for entry in sorted(translations, key=lambda entry: bool(translations[entry])):  # the new ones first
        translations[entry] = given.pop(entry.id, translations[entry])
    with CATALOGUE.with_suffix(".mo").open("wb") as file:
        mofile.write_mo(file, write(translations))
    missing = sorted(entry for entry, translation in translations.items() if not translation)
    for entry in missing:
        print(entry.id, entry.text.replace("\n", r"\n"), f"[{entry.context}]" if entry.context else "")
    for unknown in given:
        print(f"no message has the id {unknown}", file=sys.stderr)
    return bool(missing or given)


if __name__ == "__main__":
    sys.exit(main())
