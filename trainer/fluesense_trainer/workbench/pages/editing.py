"""What the pages of a recipe and of the site file share: a field's new value as an edit."""

from typing import Any

from fluesense.errors import InputError
from fluesense.messages import _
from fluesense_trainer.workbench.document import TomlFile
from fluesense_trainer.workbench.fields import parse_key, parse_value
from fluesense_trainer.workbench.toml_edit import lookup
from fluesense_trainer.workbench.visit import PageVisit


def edit_of(visit: PageVisit, values: dict[str, Any]) -> tuple[list[str], Any]:
    """A form that adds an entry sends its `name`, which goes after the key."""
    key = parse_key(visit["key"])
    if "name" in visit.asked:
        if not (name := visit["name"].strip()):
            raise InputError(_("Give it a name"))
        key.append(name)
        if lookup(values, key) is not None:
            raise InputError(_("There is a {name!r} already", name=name))
    return key, parse_value(visit["kind"], visit.asked.getlist("value"), lookup(values, key))


def save_text(visit: PageVisit, document: TomlFile) -> None:
    document.seen_as(visit["version"]).save(visit["text"].replace("\r\n", "\n"))
