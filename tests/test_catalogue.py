"""Every text for users has its Chinese. `python -m tools.catalogue` lists and mends most of these faults."""

import ast
from string import Formatter

import pytest

from fluesense.messages import Template
from tools import catalogue


@pytest.fixture(scope="module")
def translations():
    return catalogue.read()


@pytest.fixture(scope="module")
def modules():
    paths = (path for path in catalogue.sources(".py") if path.parts[-2:] != ("fluesense", "messages.py"))
    return {path.relative_to(catalogue.ROOT).as_posix(): ast.parse(path.read_bytes()) for path in paths}


def fields(text):
    return {
        (name, spec, conversion) for _, name, spec, conversion in Formatter().parse(text) if name is not None
    }


def test_every_message_is_translated_and_no_other(translations):
    used = catalogue.used()
    assert not {entry for entry in used if not translations.get(entry)}, "untranslated"
    assert not translations.keys() - used, "obsolete"


def test_a_translation_has_the_fields_of_its_english(translations):
    assert not {entry: text for entry, text in translations.items() if fields(text) != fields(entry.text)}


def test_the_compiled_catalogue_is_current(translations):
    assert {entry: Template(*entry).translated("zh") for entry in translations} == translations


def test_a_message_is_a_literal_and_is_given_its_fields(modules):
    for path, tree in modules.items():
        for call, entry in catalogue.calls_in(tree):
            assert entry, f"{path}:{call.lineno}"
            given = {each.arg for each in call.keywords}
            if call.func.id != "Template" and None not in given:
                assert given == {name for name, *_ in fields(entry.text)}, f"{path}:{call.lineno}"


def test_no_throwaway_name_hides_the_marker(modules):
    """After `a, _ = pair`, a later `_("...")` fails, and most are on paths that are seldom taken."""
    for path, tree in modules.items():
        for function in (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)):
            uses = {type(each.ctx) for each in ast.walk(function) if getattr(each, "id", "") == "_"}
            assert uses != {ast.Load, ast.Store}, f"{path}:{function.lineno}: name the throwaway __"


def test_no_error_of_a_users_making_is_a_bare_string(modules):
    bare = [
        f"{path}:{call.lineno}"
        for path, tree in modules.items()
        for call in ast.walk(tree)
        if isinstance(call, ast.Call)
        and ast.unparse(call.func) in ("InputError", "BadInput", "FaultAt")
        and any(is_bare(each) for each in call.args[:1])
    ]
    assert not bare


def is_bare(text):
    if isinstance(text, ast.BinOp):
        return is_bare(text.left) or is_bare(text.right)
    return isinstance(text, ast.JoinedStr) or (isinstance(text, ast.Constant) and bool(text.value.strip()))
