"""What the report opens with: whether the limit was kept, what was saved, and what needs doing."""

from collections.abc import Callable, Iterable, Iterator
from math import isfinite
from typing import NamedTuple

from fluesense.figures.numbers import about, beside, length, moment, number, share
from fluesense.figures.timeline import Lost
from fluesense.local_time import HOUR_S
from fluesense.messages import Message, _
from fluesense.performance.absorber import AbsorberFacts
from fluesense.performance.catalyst_page import catalyst_outlook, slip_sentence
from fluesense.performance.facts import Report, SensorFacts
from fluesense.status.remedies import remedy_for

WORTH_DOING = 0.01  # a cause that took a smaller share of the period stands only in the tables
MOST_TASKS = 5


class Summary(NamedTuple):
    """The first two have a sentence for each sensor concerned. The most urgent task comes first."""

    limit: list[Message]
    saving: list[Message]
    to_do: list[Message]


def summary_of(report: Report) -> Summary:
    sensors = {name: facts for name, facts in report.sensors.items() if facts.hours}

    def of_each(tell: Callable[[SensorFacts], Message | None]) -> list[Message]:
        told = {name: sentence for name, facts in sensors.items() if (sentence := tell(facts))}
        return [_of(name, sentence) if len(told) > 1 else sentence for name, sentence in told.items()]

    limits = of_each(_limit) or [_("No limit is known, so no hour was judged; give one with --limit.")]
    return Summary(
        limits
        + of_each(lambda facts: slip_sentence(facts.catalyst, facts.named) if facts.catalyst else None),
        of_each(_saving) or [_("No sensor here gives advice, so there is no saving to state.")],
        list(_tasks(report, sensors))[:MOST_TASKS] or [_("Nothing needs doing.")],
    )


def _of(name: str, sentence: Message) -> Message:
    return _("{what}: {cause}", what=name, cause=sentence)


def _limit(facts: SensorFacts) -> Message | None:
    if not (kept := facts.compliance):
        return None
    limit = _(
        "The limit of {limit} on {target}",
        limit=f"{kept.limit:g} {facts.unit}".strip(),
        target=facts.named(facts.roles.target),
    )
    if span_s := facts.roles.limit_span_s:
        limit = _(
            "{limit}, which is set for {span} but is judged here by the hour,",
            limit=limit,
            span=length(span_s),
        )
    if not kept.judged:
        return _("{limit} cannot be judged, since no hour had 45 minutes of real readings.", limit=limit)
    worst = max(kept.judged, key=lambda hour: hour.mean)
    values = {
        "limit": limit,
        "judged": len(kept.judged),
        "worst": beside(worst.mean, kept.limit, facts.unit),
        "time": moment(worst.start_s),
        "rest": _("; {hours} h more could not be judged", hours=kept.hours_unjudged) if kept.unjudged else "",
    }
    if kept.over:
        return _(
            "{limit} was exceeded in {over} of the {judged} h judged, at worst with {worst} from "
            "{time}{rest}.",
            over=len(kept.over),
            **values,
        )
    return _("{limit} was kept in all {judged} h judged, at worst with {worst} from {time}{rest}.", **values)


def _saving(facts: SensorFacts) -> Message | None:
    if absorber := facts.absorber:
        return _power_saving(absorber)
    if not (dosing := facts.dosing):
        return None
    total = sum(dosing.used.values())
    used = (
        _("The plant used {amount} of reagent", amount=number(total, dosing.used_unit))
        if isfinite(total)
        else _(
            "The reagent's mean flow was {flow}",
            flow=number(sum(dosing.mean_flows.values()), dosing.flow_unit),
        )
    )
    values = {"used": used, "service": share(dosing.service_factor)}
    if not (effect := dosing.comparison.effects.get("reagent")):
        return _(
            "{used}, with the advice in service {service} of the time; no saving can be stated without 8 h "
            "on and 8 h off at like load and inlet.",
            **values,
        )
    size = share(abs(effect.change))
    if isfinite(dosing.saved):
        size = _("{share}, {amount},", share=size, amount=about(abs(dosing.saved), dosing.used_unit))
    if effect.high < 0:
        outcome = _("saved {size} against the plant's own control", size=size)
    elif effect.low > 0:
        outcome = _("took an extra {size} against the plant's own control", size=size)
    else:
        outcome = _("made no clear difference to its use")
    if (swing := dosing.comparison.effects["swing"]).high < 0:
        outcome = _("{outcome}, with {share} smaller swings", outcome=outcome, share=share(-swing.change))
    return _(
        "{used}; the advice was in service {service} of the time, and {outcome}.", outcome=outcome, **values
    )


def _power_saving(absorber: AbsorberFacts) -> Message:
    saved = about(abs(absorber.kwh_saved), "kWh")
    if not isfinite(absorber.kwh_saved):
        outcome = _("and the history lacks the inlet or the gas flow to tell what was saved")
    elif absorber.kwh_saved >= 0:
        outcome = _("which saved {saved} against the operators' earlier habit at like load", saved=saved)
    else:
        outcome = _("which is {saved} more than the operators' earlier habit at like load", saved=saved)
    return _(
        "The pumps took {used}, {outcome}; advice that was not followed would have saved {missed} more.",
        used=number(absorber.kwh, "kWh"),
        outcome=outcome,
        missed=number(absorber.kwh_missed, "kWh"),
    )


def _tasks(report: Report, sensors: dict[str, SensorFacts]) -> Iterator[Message]:
    if since_s := report.period.silent_since_s:
        yield _("Start the gateway: it has recorded nothing since {time}.", time=moment(since_s))
    found = [(*task, name) for name, facts in sensors.items() for task in _tasks_of(facts)]
    alike: dict[str, list[tuple[Message, str]]] = {}  # such as a dead link, which costs every sensor
    for __, key, sentence, name in sorted(found, key=lambda task: task[0], reverse=True):
        alike.setdefault(key, []).append((sentence, name))
    chief = [name for name, facts in sensors.items() if facts.compliance or facts.roles.reagents] or [
        *sensors
    ]
    for (sentence, name), *others in alike.values():
        yield sentence if others or chief == [name] else _of(name, sentence)


def _tasks_of(facts: SensorFacts) -> Iterator[tuple[tuple[int, float], str, Message]]:
    """Each with its rank, and a key that is equal where the remedy is one."""
    over = facts.compliance.over if facts.compliance else []
    for lost in _worth_doing(facts, [each.cause for each in over if each.cause]):
        event, cause = lost.event, facts.cause(lost)
        key = "pumps_not_followed" if facts.absorber and event.kind == "not_followed" else event.kind
        if remedy := remedy_for(event.fault, event.reason or key):
            values = {"length": length(lost.seconds), "cause": cause, "remedy": remedy}
            if hours := sum(each.cause.key == lost.key for each in over if each.cause):
                sentence = _(
                    "Please {remedy}; for {length}, and in {hours} of the hours over the limit, the "
                    "trouble was “{cause}”.",
                    hours=hours,
                    **values,
                )
            else:
                sentence = _("Please {remedy}; for {length} the trouble was “{cause}”.", **values)
            yield (hours, lost.seconds), str(lost.key), sentence
    if unexplained := sum(each.cause is None for each in over):
        sentence = _(
            "Nothing was amiss with Fluesense in {hours} of the hours over the limit; look at what the plant "
            "did then, and consider a lower set point.",
            hours=unexplained,
        )
        yield (unexplained, 0), sentence, sentence
    if outlook := facts.catalyst and catalyst_outlook(facts.catalyst):
        yield (0, 1), outlook, outlook
    if facts.retraining_due:
        yield (0, 0), facts.roles.target, _("The error has grown since training. Retraining is due.")


def _worth_doing(facts: SensorFacts, behind_excesses: Iterable[Lost]) -> Iterator[Lost]:
    """A cause that was a strain for a time and then a loss is one."""
    keys = {each.key for each in behind_excesses}
    whole: dict[tuple[str, ...], Lost] = {}
    for lost in facts.losses + facts.strains:
        first = whole.get(lost.key)
        whole[lost.key] = first._replace(seconds=first.seconds + lost.seconds) if first else lost
    for key, lost in whole.items():
        if key in keys or lost.seconds >= WORTH_DOING * facts.hours * HOUR_S:
            yield lost
