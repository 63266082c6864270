"""Which tag says how hard the plant runs."""

from fluesense_trainer.data.words import LOAD
from fluesense_trainer.prepare.problem import Problem


def named_load(problem: Problem) -> str | None:
    """By its name or unit, else by `run_when`."""
    described = (name for name in _candidates(problem) if LOAD.search(f"{name} {problem.spec(name).unit}"))
    return next(described, next(iter(problem.recipe.run_when), None))


def load_tag(problem: Problem) -> str:
    """Where none is named, the first input stands for it."""
    return named_load(problem) or _candidates(problem)[0]


def _candidates(problem: Problem) -> list[str]:
    return [*problem.recipe.run_when, *problem.inputs] or list(problem.table.names)
