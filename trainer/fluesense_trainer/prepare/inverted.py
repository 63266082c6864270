"""A hold flag that is wired the other way round would hide the real readings, and leave the purges."""

import numpy as np

from fluesense.errors import InputError
from fluesense.messages import Template
from fluesense_trainer.data.table import Table
from fluesense_trainer.recipe import Recipe

INVERTED = Template(
    "tags.{tag}.hold_when: {flag} is set in {share:.0%} of the rows, and {tag} stands still while it is "
    'clear, so it seems inverted; add [tags.held] with formula = {formula!r}, and write hold_when = "held"'
)


def refuse_inverted_flags(recipe: Recipe, table: Table) -> None:
    """A flag may well be set most of the time, as for an analyser that serves several ducts in turn."""
    for tag in recipe.tag_names():
        for flag in recipe.tag(tag).flags:
            steps, state = np.diff(table[tag]), np.abs(table[flag][1:])
            while_set, while_clear = (steps[rows & np.isfinite(steps)] for rows in (state > 0, state == 0))
            if len(while_set) > len(while_clear) > 0 and _is_still(while_clear) and not _is_still(while_set):
                share = len(while_set) / (len(while_set) + len(while_clear))
                raise InputError(INVERTED(tag=tag, flag=flag, share=share, formula=f'1 - "{flag}"'))


def _is_still(steps: np.ndarray) -> bool:
    return bool(np.mean(steps == 0) > 0.9)
