"""Whether a model may be published. Each objection names a tag or a period, and the next step."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from fluesense._scan import FAULT_KINDS, Grade
from fluesense.messages import Template, _
from fluesense_trainer.pipeline.assemble import Assembly
from fluesense_trainer.pipeline.chance import best_rival
from fluesense_trainer.pipeline.responses import StepResponse
from fluesense_trainer.pipeline.trial import Trial
from fluesense_trainer.prepare.excitation import sine_period
from fluesense_trainer.prepare.problem import Problem, runs_in_time
from fluesense_trainer.recipe import EFFECT_SIGNS
from fluesense_trainer.wording import LEVELS, SIGNS, span

MOST_CHANCE = 0.025
LEAST_SHARE_GOOD = 0.5
COPY_ERROR = 0.01  # of the reading's change from scan to scan
WORST_SHARE = 0.1  # of the unseen rows

UNSEEN = Template("the unseen rows", key="refused.unseen")
UNSEEN_SPAN = Template("the unseen rows ({span})", key="refused.unseen_span")
SELDOM_GOOD = Template(
    "Its quality was good in only {share:.0%} of {rows}, and a PLC uses no other value. {remedy}",
    key="refused.seldom_good",
)
NEW_RANGE = Template(
    "Mostly {tag} was outside what the model had learnt. Export history that covers such running, or leave "
    "that tag out.",
    key="refused.new_range",
)
FAULTY = Template(
    "Mostly {tag} had no trustworthy reading. Check that tag, and leave it out or put the period in exclude.",
    key="refused.faulty",
)
UNLIKE = Template(
    "Look for gaps or a new way of running late in the data, and export more history.", key="refused.unlike"
)
WORSE = Template(
    "On {rows} its error (RMSE {rmse:.4g}) is larger than that of {rival} ({rival_rmse:.4g}). {remedy}",
    key="refused.worse",
)
TIE = Template(
    "On {rows} its error (RMSE {rmse:.4g}) is no smaller than that of {rival} ({rival_rmse:.4g}) but by "
    "chance. {remedy}",
    key="refused.tie",
)
ONE_STRETCH = Template(
    "Most of it arose in one stretch, {span}. If the plant or an instrument was abnormal then, put it in "
    "exclude; else export more of such running.",
    key="refused.one_stretch",
)
ADD_CAUSES = Template(
    "Add the tags that cause {target} to move, or export more data.", key="refused.add_causes"
)
CONSTANT = Template(
    "None of the inputs explains {target}, so the model is only a constant. Add the tags that move it.",
    key="refused.constant",
)
COPIES = Template(
    "It repeats every flicker of {target} (RMSE {rmse:.2g}), as only a copy can: {tag} seems to be "
    "computed from it, and would fail with its analyser. Take that tag out of inputs.",
    key="refused.copies",
)
WRONG_WAY = Template(
    "The effect of {tag} must be {sign}, but its gain at {level} load is {gain:+.3g}. Check its effect in "
    "the recipe, or train on history in which it was stepped by hand.",
    key="refused.wrong_way",
)


def objections_to(assembly: Assembly, responses: list[StepResponse], trial: Trial) -> list[str]:
    problem = assembly.problem
    objections = [*_seldom_good(trial)]
    if not assembly.used:
        objections.append(CONSTANT(target=problem.recipe.target))
    elif trial.scored.any():
        objections += [*_no_lead(problem, trial), *_copying(assembly, trial)]
    return [*objections, *_wrong_ways(assembly, responses), *_lone_sines(assembly)]


def _unseen(trial: Trial) -> str:
    time = trial.table.time
    return UNSEEN() if time is None or not len(time) else UNSEEN_SPAN(span=span(time[0], time[-1]))


def _seldom_good(trial: Trial) -> Iterator[str]:
    share = np.nan_to_num(trial.scores()["share_good"])
    if share >= LEAST_SHARE_GOOD:
        return
    doubted = trial.results[(trial.results.grade != Grade.GOOD) & (trial.results.fault_tag >= 0)]
    remedy = UNLIKE()
    if len(doubted):
        place = np.bincount(doubted["fault_tag"]).argmax()
        kind = FAULT_KINDS[np.bincount(doubted["fault_kind"][doubted["fault_tag"] == place]).argmax()]
        remedy = (NEW_RANGE if kind == "outside_envelope" else FAULTY)(tag=trial.checked_tags[place])
    yield SELDOM_GOOD(share=share, rows=_unseen(trial), remedy=remedy)


def _no_lead(problem: Problem, trial: Trial) -> Iterator[str]:
    recipe, rmse = problem.recipe, trial.scores()["rmse"]
    rival = best_rival(trial, recipe.feedback, runs_in_time(recipe, problem.table))
    if rival.chance > MOST_CHANCE:
        remedy = _worst_stretch(trial) or ADD_CAUSES(target=recipe.target)
        phrase = WORSE if rmse > 1.001 * rival.rmse else TIE
        yield phrase(rows=_unseen(trial), rmse=rmse, rival=rival.name, rival_rmse=rival.rmse, remedy=remedy)


def _worst_stretch(trial: Trial) -> str | None:
    """Where one tenth of the rows holds most of the squared error."""
    squares, length = (
        np.nan_to_num(trial.results.value - trial.truth) ** 2,
        int(WORST_SHARE * len(trial.truth)),
    )
    if trial.table.time is None or length < 2:
        return None
    means = uniform_filter1d(squares, length, mode="constant")
    if 2 * length * means.max() <= squares.sum():
        return None
    rows = np.arange(len(squares))[max(means.argmax() - length // 2, 0) :][:length]
    rows = rows[squares[rows] >= squares.mean()]
    return ONE_STRETCH(span=span(*trial.table.time[rows[[0, -1]]]))


def _copying(assembly: Assembly, trial: Trial) -> Iterator[str]:
    """No cause knows the analyser's own noise, least of all in the same scan."""
    problem, rmse = assembly.problem, trial.scores()["rmse"]
    steps = np.diff(trial.truth)
    known = np.isfinite(steps)
    if not problem.is_series or problem.horizon or not known.any():
        return
    if not rmse < COPY_ERROR * np.sqrt(np.mean(steps[known] ** 2)):
        return

    def likeness(name: str) -> float:
        own = np.nan_to_num(np.diff(trial.table[name].astype(float)))[known]
        return abs(own @ steps[known]) / (np.linalg.norm(own) * np.linalg.norm(steps[known]) or np.inf)

    names = [name for name in assembly.inputs if name in trial.table.names]
    if names and likeness(name := max(names, key=likeness)) > 0.5:
        yield COPIES(target=problem.recipe.target, rmse=rmse, tag=name)


def _wrong_ways(assembly: Assembly, responses: list[StepResponse]) -> Iterator[str]:
    for name, effect in assembly.problem.bound_effects({*assembly.inputs}).items():
        own = (each for each in responses if each.input == name)
        if wrong := next((each for each in own if not each.gain * EFFECT_SIGNS[effect] >= 0), None):
            yield WRONG_WAY(tag=name, sign=SIGNS[effect], level=LEVELS[wrong.level], gain=wrong.gain)


def _lone_sines(assembly: Assembly) -> Iterator[str]:
    problem = assembly.problem
    for name in assembly.inputs:
        if rows := sine_period(problem.readings(name), problem.max_delay):
            yield _(
                "{tag} only moves as one sine, of {seconds:.3g} s. One sine cannot show its gain or delay, "
                "so those given here may be wrong, even in sign. Train on history in which it is stepped.",
                tag=name,
                seconds=rows * (problem.recipe.period or 0),
            )
