"""The report as one printable page, which holds both languages."""

import string
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from math import isfinite

import numpy as np

from fluesense.messages import Language, Message, _, said
from fluesense.performance.dosing import DosingFacts
from fluesense.performance.facts import Report, SensorFacts
from fluesense.performance.matching import Contrast
from fluesense.storage.models import Change

SHOWN_LOSSES = 6
ACTIONS = {"deploy": _("deploy"), "rollback": _("rollback"), "acknowledge": _("acknowledge")}
DEFINITIONS = _(
    "Time good is a share of all the time, the gateway's stops included. The service factor is the share "
    "of the plant's running time in which the advice was usable and followed. An hour is over the limit by "
    "the mean of the analyser's real readings; this is no regulatory report. Swings are their standard "
    "deviation from the set point."
)


class Html(str):
    """Markup. Any other text is escaped on its way in."""


def _html(content: object) -> str:
    if isinstance(content, Message):
        return f'<span lang="en">{escape(content)}</span><span lang="zh">{escape(said(content, "zh"))}</span>'
    return content if isinstance(content, Html) else escape(str(content))


def _tag(name: str, *content: object, kind: str = "") -> Html:
    attribute = f' class="{kind}"' if kind else ""
    return Html(f"<{name}{attribute}>{''.join(map(_html, content))}</{name}>")


def _table(headings: Iterable[object], rows: Iterable[Iterable[object]], kind: str = "") -> Html:
    head = _tag("thead", _tag("tr", *(_tag("th", each) for each in headings)))
    return _tag("table", head, *(_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows), kind=kind)


def number(value: float | None, unit: str = "") -> str:
    if value is None or not isfinite(value):
        return "–"
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 1000 else f"{value:.4g} {unit}".strip()


def share(value: float | None, sign: str = "") -> str:
    return "–" if value is None or not isfinite(value) else f"{value:{sign}.1%}"


def render(report: Report, language: Language | None) -> str:
    """With no language it opens in the browser's."""
    span = " – ".join(moment[:16].replace("T", " ") for moment in (report.since, report.until))
    body = [_tag("h1", report.site), _tag("p", f"{span} (UTC{report.until[-6:]})"), _overview(report)]
    for name, facts in report.sensors.items():
        if facts.dosing or facts.losses:
            body.append(_tag("section", _tag("h2", name), *_section(facts)))
    if report.changes:
        body.append(_tag("section", _tag("h2", _("Changes")), _changes(report.changes)))
    body.append(_tag("footer", DEFINITIONS))
    page = string.Template((files(__package__) / "assets/report.html").read_text("utf-8"))
    return page.substitute(title=escape(report.site), language=language or "", body="\n".join(body))


def _overview(report: Report) -> Html:
    headings = [
        _("Sensor"),
        _("Time good"),
        _("Service factor"),
        _("Hours over the limit"),
        _("Mean"),
        _("Swings"),
        _("RMSE"),
    ]
    rows = [
        [
            _("{name} (shadow)", name=name) if facts.shadow_share > 0.5 else name,
            share(facts.good_share) if facts.hours else _("no scans"),
            share(facts.service_factor),
            f"{facts.hours_over_limit} / {facts.hours_judged} (> {facts.limit:g})"
            if facts.hours_judged
            else "–",
            number(facts.mean, facts.unit),
            number(facts.swing),
            number(facts.rmse),
        ]
        for name, facts in report.sensors.items()
    ]
    return _table(headings, rows)


def _section(facts: SensorFacts) -> Iterator[Html]:
    if len(facts.days) > 1:
        what = _("In service, by day") if facts.dosing else _("Time good, by day")
        yield _tag("h3", what)
        yield _bars(facts.days)
    if facts.dosing:
        yield from _dosing(facts, facts.dosing)
    if facts.losses:
        rows = [
            [each.cause, f"{each.hours:.2f}", share(each.hours / facts.hours), each.count or "–"]
            for each in facts.losses[:SHOWN_LOSSES]
        ]
        if rest := sum(each.hours for each in facts.losses[SHOWN_LOSSES:]):
            rows.append([_("other causes"), f"{rest:.2f}", share(rest / facts.hours), "–"])
        headings = [_("Time lost to"), _("Hours"), _("Share"), _("Times")]
        yield _table(headings, rows)


def _bars(days: dict[str, float]) -> Html:
    """A day with no scan at all keeps its place."""
    dates = np.array(list(days), "datetime64[D]")
    places = (dates - dates[0]).astype(int).tolist()
    bars = "".join(
        f'<rect x="{place + 0.1}" y="{1 - height:.3f}" width="0.8" height="{height:.3f}">'
        f"<title>{day}: {share(height)}</title></rect>"
        for place, (day, height) in zip(places, days.items(), strict=True)
    )
    chart = Html(f'<svg viewBox="0 0 {places[-1] + 1} 1" preserveAspectRatio="none" role="img">{bars}</svg>')
    return _tag(
        "figure", chart, _tag("figcaption", *(_tag("span", each) for each in (dates[0], "0–100%", dates[-1])))
    )


def _dosing(facts: SensorFacts, dosing: DosingFacts) -> Iterator[Html]:
    headings = [_("Reagent"), _("Service factor"), _("Mean flow")]
    rows = [
        [name, share(factor), number(dosing.mean_flows[name], dosing.flow_unit)]
        for name, factor in dosing.service_factors.items()
    ]
    yield _table(headings, rows)
    per_nox = _("Reagent for each unit of NOx removed")
    yield _tag("p", per_nox, ": ", _tag("b", number(dosing.reagent_per_nox, dosing.reagent_per_nox_unit)))
    matched, tags = dosing.comparison, ", ".join(filter(None, [dosing.load, *dosing.inlets]))
    yield _tag("h3", _("Advice on and off, at equal load and inlet"))
    if matched.why_not:
        yield _tag(
            "p",
            _("They cannot be compared: {why}.", why=matched.why_not),
            kind="caution",
        )
    else:
        labels = {
            "reagent": (_("Reagent"), dosing.flow_unit),
            "reagent_per_nox": (per_nox, ""),
            "outlet": (facts.target, facts.unit),
            "swing": (_("Swings"), facts.unit),
        }
        headings = [
            "",
            _("On"),
            _("Off"),
            _("Change"),
            _("95% interval"),
            "",
        ]
        effects = (_effect(*labels[name], effect) for name, effect in matched.effects.items())
        yield _table(headings, effects)
        on, off = matched.hours_on, matched.hours_off
        yield _tag(
            "p",
            _("{on:g} h on and {off:g} h off, matched by {tags}.", on=on, off=off, tags=tags),
        )
    yield from (_tag("p", caution, kind="caution") for caution in matched.cautions)


def _effect(label: str, unit: str, effect: Contrast) -> list[object]:
    verdict = _("lower") if effect.high < 0 else _("higher") if effect.low > 0 else None
    return [
        label,
        number(effect.on, unit),
        number(effect.off, unit),
        share(effect.change, "+"),
        f"{share(effect.low, '+')} … {share(effect.high, '+')}",
        _tag("b", verdict) if verdict else _("no clear change"),
    ]


def _changes(changes: list[Change]) -> Html:
    headings = [
        _("Time"),
        _("Sensor"),
        _("What"),
        _("Who"),
        _("Why"),
        _("Error, new ÷ old"),
    ]
    rows = [
        [
            each.time[:16].replace("T", " "),
            ", ".join(each.sensors),
            ACTIONS.get(each.action, each.action) + (_(", forced") if each.forced else ""),
            each.who,
            each.reason,
            f"{each.comparison.ratio[0]:.2f}" if each.comparison and each.comparison.ratio else "–",
        ]
        for each in changes
    ]
    return _table(headings, rows, kind="words")
