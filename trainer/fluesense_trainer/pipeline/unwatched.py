"""Tells the user where a model gets less protection from faulty instruments than the manual promises."""

from fluesense.messages import Template
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.stand_ins import MOST_INPUTS
from fluesense_trainer.pipeline.validation import LEAST_ROWS

FEW_ROWS = Template(
    "With {rows:,} rows to learn from, the model cannot tell when an instrument sticks, jumps or drifts. "
    "That takes {least:,}; export more history.",
    key="note.unwatched_few_rows",
)
MANY_INPUTS = Template(
    "The model reads {count} tags, and so cannot tell when an input sticks, jumps or drifts. That takes at "
    "most {most}; list fewer inputs.",
    key="note.unwatched_many_inputs",
)


def unwatched_notes(assembly: Assembly) -> list[str]:
    problem, count = assembly.problem, len({*assembly.used, *assembly.advised})
    if not (problem.max_delay or problem.recipe.feedback):
        return []
    if len(problem.rows) < LEAST_ROWS:
        return [FEW_ROWS(rows=len(problem.rows), least=LEAST_ROWS)]
    return [MANY_INPUTS(count=count, most=MOST_INPUTS)] if count > MOST_INPUTS else []
