"""Unedited drafts from the compressed histories of drawn plants, beside recipes written with knowledge.

Both are trained without [dosing], which a draft only suggests, and at the draft's horizon. They are scored
on a later day, read as the gateway would read it: with no compression.
"""

import logging
import re
import tempfile
import tomllib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.accuracy.dirt import error
from benchmarks.harness import Comparison, options, show
from benchmarks.scorecard.rigs import ROLES, SimulatedRig, drawn_rig
from fluesense import Sensor
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.drafting.draft import draft_of
from fluesense_trainer.drafting.profile import profile_of
from fluesense_trainer.drafting.survey import Survey, survey
from fluesense_trainer.drafting.text import recipe_text
from fluesense_trainer.pipeline.train import train
from fluesense_trainer.recipe import Recipe
from fluesense_trainer.simulator.export import write_csv

PLANTS = range(120, 140)
DAYS, LATER_HOURS = 3, 24
MOST_ERROR = 1.1


def with_dosing(text: str) -> Recipe:
    """A draft, with its suggestion taken."""
    before, header, dosing = text.partition("# [dosing]")
    return Recipe.model_validate(tomllib.loads(before + re.sub(r"(?m)^# ", "", header + dosing)))


def flags_and_roles(recipe: Recipe, analysers: list[str]) -> dict[str, Any]:
    found = {f"{name}.hold_when": recipe.tag(name).flags for name in analysers}
    if dosing := recipe.dosing:
        owners = {"dosing": dosing, **dosing.sides}
        keys = {"dosing": ("gas_flow", "gas_temp")}
        found |= {
            f"{name}.{key}": getattr(each, key, None)
            for name, each in owners.items()
            for key in keys.get(name, ROLES)
        }
    return found


def drafted(rig: SimulatedRig) -> tuple[Survey, str]:
    with tempfile.TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "history.csv"), [rig.history(DAYS)])
        export = survey([path], Reading())
    profile = profile_of(export, rig.target)
    return export, recipe_text(export, profile, draft_of(export, profile, rig.target))


def comparisons(asked: Namespace) -> Iterator[Comparison]:
    logging.disable(logging.WARNING)  # training's remarks would break up the table
    for number in getattr(asked, "plants", None) or PLANTS[: 1 if asked.quick else None]:
        rig = drawn_rig(number)
        export, text = drafted(rig)
        draft, known = Recipe.model_validate(tomllib.loads(text)), Recipe.model_validate(rig.recipe_keys())
        ours, right = (flags_and_roles(each, rig.analysers) for each in (with_dosing(text), known))
        wrong = [key for key in ours | right if ours.get(key) != right.get(key)]
        known = known.model_copy(update={"dosing": None, "horizon": draft.horizon})
        later = rig.run(None, LATER_HOURS).table
        trained = [train(recipe, export.table) for recipe in (draft, known)]
        errors = [error(Sensor.from_bytes(each.content), known, later) for each in trained]
        note = f"horizon {draft.horizon:g} s; " + (
            f"WRONG: {', '.join(wrong)}" if wrong else "flags and roles right"
        )
        yield Comparison(
            f"Later error of the unedited draft, {rig.name}: {rig.about} (simulated)",
            *errors,
            "with knowledge",
            must=1 / MOST_ERROR,
            unit="mg/Nm³",
            note=note + ("" if trained[0].accepted else "; not accepted"),
        )


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("plants", nargs="*", type=int, help="the numbers of drawn plants")
    show(comparisons(parser.parse_args()))
