"""The draft as a commented recipe that trains as it stands, once its target is named."""

import json
import re
from collections.abc import Iterator

from fluesense.console import printable
from fluesense.durations import format_duration
from fluesense.messages import Language, _, said
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.drafting.draft import Draft
from fluesense_trainer.drafting.profile import Profile, TagProfile
from fluesense_trainer.drafting.survey import Survey

Line = tuple[str, str]  # the TOML, and its comment


def recipe_text(export: Survey, profile: Profile, draft: Draft, language: Language = "en") -> str:
    return "".join(
        "  ".join(filter(None, [toml, remark and f"# {printable(said(remark, language))}"])) + "\n"
        for toml, remark in _lines(export, profile, draft, language)
    )


def _quoted(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_quoted(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)


def _lines(export: Survey, profile: Profile, draft: Draft, language: Language) -> Iterator[Line]:
    reading = export.reading
    if not draft.target:
        yield "", _("Name the tag to estimate. It may stay among the inputs.")
    yield f"target = {_quoted(draft.target or '')}", export.description(draft.target) if draft.target else ""
    yield "", _("Candidates: training drops those that do not help. Remove what the PLC cannot supply.")
    yield "inputs = [", ""
    for ranked in draft.tags:
        reason = said(ranked.reason, language) if draft.target or not ranked.chosen else ""
        remark = ": ".join(filter(None, [export.description(ranked.name), reason]))
        yield f"    {'' if ranked.chosen else '# '}{_quoted(ranked.name)},", remark
    yield "]", ""
    yield from _reading_keys(reading)
    if reading.period:
        yield f'horizon = "{format_duration(draft.horizon_s)}"', draft.horizon_reason
        yield f'max_delay = "{format_duration(draft.max_delay_s)}"', _("how far back inputs may matter")
        yield f"feedback = {_quoted(draft.feedback)}", draft.feedback_reason
    else:
        yield from (
            (
                "",
                _(
                    "The rows are taken as independent cases. If they follow one another in time, give the "
                    "period:"
                ),
            ),
            ('# period = "1min"', ""),
        )
    yield 'method = "auto"', ""
    if profile.exclude:
        yield f"exclude = {_quoted(profile.exclude)}", ""
    for name, (low, high) in draft.run_when.items():
        yield (
            f"run_when = {{ {_key(name)} = [{low:g}, {high:g}] }}",
            _("outside this range the unit is shut down"),
        )
    if isinstance(reading.max_age, dict):
        yield from (("", ""), ("[max_age]", _("stored slowly or on change: how long the last value stands")))
        yield from ((f'{_key(name)} = "{format_duration(age)}"', "") for name, age in reading.max_age.items())
    yield from _tag_tables(profile, draft, [draft.target, *draft.inputs] if draft.target else draft.inputs)
    if draft.dosing or draft.open_roles:
        yield from (("", remark) for remark in ("", *draft.open_roles))
    if draft.dosing:
        why = draft.dosing_reason
        yield "", _("For advice, check these keys against the plant and remove each #. Why: {why}.", why=why)
        yield (
            "",
            _("Add the permit's limit, and any slip_limit. travel sets how much the flow may move."),
        )
        yield "", _("limit and the target must be on the same O2 basis.")
        yield from ((toml and f"# {toml}", remark) for toml, remark in _dosing_lines(profile, draft))
    if draft.absorber:
        yield "", ""
        yield "", _("For advice on the pumps, check these keys against the plant and remove each #.")
        yield from ((toml and f"# {toml}", remark) for toml, remark in _absorber_lines(profile, draft))


def _absorber_lines(profile: Profile, draft: Draft) -> Iterator[Line]:
    assert draft.absorber
    yield "[absorber]", ""
    for key, value in draft.absorber.keys.items():
        remark = draft.absorber.remarks.get(key, "")
        if key == "pumps":
            yield from ((f"pumps.{_key(name)} = {_quoted(pump)}", remark) for name, pump in value.items())
        else:
            yield f"{key} = {_quoted(value)}", remark
    yield from _tag_tables(profile, draft, [name for name in draft.absorber.tags if name not in draft.inputs])


def _dosing_lines(profile: Profile, draft: Draft) -> Iterator[Line]:
    yield "[dosing]", ""
    yield from ((f"{key} = {_quoted(value)}", "") for key, value in draft.dosing.items() if key != "inputs")
    for name, side in draft.dosing.get("inputs", {}).items():
        yield f"inputs.{_key(name)} = {_quoted(side)}", ""
    yield from _tag_tables(profile, draft, draft.slips)


def _tag_tables(profile: Profile, draft: Draft, names: list[str]) -> Iterator[Line]:
    for name in names:
        if keys := list(_tag_keys(profile.tags[name], name in draft.reagents)):
            yield from (("", ""), (f"[tags.{_key(name)}]", ""), *keys)


def _reading_keys(reading: Reading) -> Iterator[Line]:
    keys = reading.model_dump(exclude_defaults=True, exclude={"max_age"})
    if isinstance(reading.max_age, float):
        keys["max_age"] = format_duration(reading.max_age)
    return ((f"{key} = {_quoted(value)}", "") for key, value in keys.items())


def _tag_keys(tag: TagProfile, is_reagent: bool) -> Iterator[Line]:
    if tag.unit:
        yield f"unit = {_quoted(tag.unit)}", ""
    if is_reagent:
        yield 'effect = "negative"', ""
    elif tag.hold_when:
        yield f"hold_when = {_quoted(tag.hold_when)}", ""
        yield (
            f'recovery = "{format_duration(tag.recovery_s)}"',
            _("by the history; see the analyser's manual too"),
        )
    if tag.saturated_at is not None and tag.min is not None:
        below = tag.saturated_at - (tag.saturated_at - tag.min) / 1000
        yield (
            f"# range = [{min(tag.min, 0):g}, {below:g}]",
            _("leaves out those stuck at {top:g}", top=tag.saturated_at),
        )
