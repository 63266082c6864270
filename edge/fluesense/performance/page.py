"""The report as one printable page, which holds both languages."""

import string
from collections.abc import Iterator
from html import escape
from importlib.resources import files

from fluesense.figures.numbers import beside, length, moment, number, share
from fluesense.local_time import HOUR_S, clock_time
from fluesense.messages import Language, _, joined
from fluesense.performance.absorber import AbsorberFacts
from fluesense.performance.catalyst_page import catalyst_section
from fluesense.performance.charts import daily_shares, hourly_means
from fluesense.performance.compliance import Compliance, Stretch
from fluesense.performance.dosing import MASS_RATIO, DosingFacts
from fluesense.performance.facts import Report, SensorFacts
from fluesense.performance.markup import Html, table, tag
from fluesense.performance.matching import Contrast
from fluesense.performance.summary import Summary, summary_of
from fluesense.storage.models import Change

SHOWN_LOSSES, SHOWN_HOURS = 6, 24
ACTIONS = {"deploy": _("deploy"), "rollback": _("rollback"), "acknowledge": _("acknowledge")}
DEFINITIONS = _(
    "An hour is judged by the mean of the analyser's real readings, if it has 45 minutes of them; this is no "
    "regulatory report. Time good is a share of all the time, the gateway's stops included. The service "
    "factor is the share of the plant's running time in which the advice was usable and followed. Swings are "
    "the readings' standard deviation from the set point."
)


def render(report: Report, language: Language | None) -> str:
    """With no language it opens in the browser's."""
    period, summary = report.period, summary_of(report)
    span = f"{moment(period.since_s)} – {moment(period.until_s)} (UTC{clock_time(period.until_s)[-6:]})"
    body = [
        tag("h1", _("Operating report")),
        tag("p", span, " · ", _("Site: {name}", name=report.site), kind="quiet"),
        *(tag("p", note, kind="caution") for note in period.notes),
        _opening(report, summary),
    ]
    for name, facts in sorted(report.sensors.items(), key=lambda each: not each[1].compliance):
        if facts.dosing or facts.compliance or facts.losses:
            title = tag("h2", name, " ", tag("span", facts.named(facts.roles.target), kind="quiet"))
            body.append(tag("section", title, *_section(facts)))
    body.append(tag("section", tag("h2", _("All sensors")), _overview(report)))
    if report.changes:
        body.append(tag("section", tag("h2", _("Changes")), _changes(report.changes)))
    body.append(tag("footer", DEFINITIONS))
    page = string.Template((files(__package__) / "assets/report.html").read_text("utf-8"))
    return page.substitute(title=escape(report.site), language=language or "", body="\n".join(body))


def _opening(report: Report, summary: Summary) -> Html:
    over = any(facts.compliance and facts.compliance.over for facts in report.sensors.values())
    first, *further = summary.to_do
    parts = [
        tag("dt", _("The limit")),
        tag("dd", *(tag("p", each) for each in summary.limit), kind="exceeded" * over),
        tag("dt", _("The saving")),
        tag("dd", *(tag("p", each) for each in summary.saving)),
        tag("dt", _("To do")),
        tag("dd", tag("p", first), tag("ul", *(tag("li", each) for each in further))),
    ]
    return tag("dl", *parts, kind="summary")


def _section(facts: SensorFacts) -> Iterator[Html]:
    if facts.compliance:
        yield from _compliance(facts, facts.compliance)
    if facts.dosing:
        yield from _usage(facts, facts.dosing)
        yield from _comparison(facts, facts.dosing)
    if facts.catalyst:
        yield from catalyst_section(facts.catalyst, facts.named)
    if facts.absorber:
        yield from _power(facts, facts.absorber)
    if len(facts.days) > 1:
        yield tag("h3", _("In service, by day") if facts.roles.reagents else _("Time good, by day"))
        yield daily_shares(facts.days)
    if facts.losses:
        shown, rest = facts.losses[:SHOWN_LOSSES], facts.losses[SHOWN_LOSSES:]
        causes = [(facts.cause(each), each.seconds, each.times) for each in shown]
        if rest:
            causes.append((_("other causes"), sum(each.seconds for each in rest), sum(e.times for e in rest)))
        rows = [
            [cause, length(seconds), share(seconds / HOUR_S / facts.hours), times]
            for cause, seconds, times in causes
        ]
        yield table([_("Time lost to"), _("Length"), _("Share"), _("Times")], rows)


def _compliance(facts: SensorFacts, kept: Compliance) -> Iterator[Html]:
    def mean(stretch: Stretch) -> str:
        return "–" if stretch.mean is None else beside(stretch.mean, kept.limit, facts.unit)

    def cause(stretch: Stretch, otherwise: str) -> str:
        return facts.cause(stretch.cause) if stretch.cause else otherwise

    if kept.judged or kept.unjudged:
        yield tag("h3", _("Hourly means"), f" ({facts.unit})" * bool(facts.unit))
        yield hourly_means(kept, facts.unit)
    if kept.over:
        worst = sorted(kept.over, key=lambda each: -(each.mean or 0))[:SHOWN_HOURS]
        rows = [
            [moment(each.start_s), mean(each), cause(each, _("nothing amiss with Fluesense"))]
            for each in sorted(worst, key=lambda each: each.start_s)
        ]
        yield tag("h3", _("Hours that were over the limit"))
        yield table([_("From"), _("Mean"), _("Meanwhile")], rows, words=[0, 2])
        yield from _left_out(len(kept.over))
    if kept.unjudged:
        longest = sorted(kept.unjudged, key=lambda each: -each.hours)[:SHOWN_HOURS]
        rows = [
            [
                moment(each.start_s),
                length(each.hours * HOUR_S),
                mean(each),
                cause(each, _("too few real readings")),
            ]
            for each in sorted(longest, key=lambda each: each.start_s)
        ]
        yield tag("h3", _("Hours that could not be judged"))
        yield table([_("From"), _("Length"), _("Partial mean"), _("Meanwhile")], rows, words=[0, 3])
        yield from _left_out(len(kept.unjudged))


def _left_out(count: int) -> Iterator[Html]:
    if count > SHOWN_HOURS:
        note = _(
            "These are the worst {shown} of {count}; --json has them all.", shown=SHOWN_HOURS, count=count
        )
        yield tag("p", note, kind="quiet")


def _usage(facts: SensorFacts, dosing: DosingFacts) -> Iterator[Html]:
    rows = [
        [
            facts.named(name),
            number(dosing.used[name], dosing.used_unit),
            number(dosing.mean_flows[name], dosing.flow_unit),
            share(factor),
        ]
        for name, factor in dosing.service_factors.items()
    ]
    yield tag("h3", _("Reagent used"))
    yield table([_("Reagent"), _("Used"), _("Mean flow"), _("Service factor")], rows)
    if dosing.reagent_per_nox_unit == MASS_RATIO:
        yield tag(
            "p", _("Each kg of NOx removed took {ratio} kg of reagent.", ratio=number(dosing.reagent_per_nox))
        )
    elif dosing.load:
        note = _(
            "For the reagent per kg of NOx, the site file must give units such as kg/h, mg/Nm3 and Nm3/h "
            "to {tags}.",
            tags=joined([facts.roles.reagents[0], facts.roles.target, dosing.load]),
        )
        yield tag("p", note, kind="quiet")


def _power(facts: SensorFacts, absorber: AbsorberFacts) -> Iterator[Html]:
    rows = [
        [
            facts.named(name),
            number(kw, "kW"),
            length(absorber.run_hours[name] * HOUR_S),
            number(absorber.pump_kwh[name], "kWh"),
        ]
        for name, kw in facts.roles.pumps.items()
    ]
    yield tag("h3", _("Power used"))
    yield table([_("Pump"), _("Power"), _("Ran for"), _("Used")], rows)
    yield tag(
        "p",
        _("Energy is each pump's power in the recipe times its running time, and is not metered."),
        kind="quiet",
    )


def _comparison(facts: SensorFacts, dosing: DosingFacts) -> Iterator[Html]:
    matched = dosing.comparison
    yield tag("h3", _("Advice on and off, at equal load and inlet"))
    if matched.why_not:
        yield tag("p", _("They cannot be compared: {why}.", why=matched.why_not))
    else:
        per_mass = dosing.reagent_per_nox_unit == MASS_RATIO
        labels = {
            "reagent": (_("Reagent"), dosing.flow_unit),
            "reagent_per_nox": (_("Reagent for each unit of NOx removed"), MASS_RATIO if per_mass else None),
            "outlet": (facts.named(facts.roles.target), facts.unit),
            "swing": (_("Swings"), facts.unit),
        }
        rows = (_effect(*labels[name], effect) for name, effect in matched.effects.items())
        yield table(["", _("On"), _("Off"), _("Change"), _("95% interval"), ""], rows)
        on, off = matched.hours_on, matched.hours_off
        tags = joined(map(facts.named, filter(None, [dosing.load, *dosing.inlets])))
        yield tag(
            "p",
            _("{on:g} h on and {off:g} h off, matched by {tags}.", on=on, off=off, tags=tags),
            kind="quiet",
        )
    yield from (tag("p", caution, kind="caution") for caution in matched.cautions)


def _effect(label: str, unit: str | None, effect: Contrast) -> list[object]:
    """With no unit, only the change means something."""
    verdict = _("lower") if effect.high < 0 else _("higher") if effect.low > 0 else None
    return [
        label,
        *("–" if unit is None else number(level, unit) for level in (effect.on, effect.off)),
        share(effect.change, "+"),
        f"{share(effect.low, '+')} … {share(effect.high, '+')}",
        tag("b", verdict) if verdict else _("no clear change"),
    ]


def _overview(report: Report) -> Html:
    rows = [
        [
            _("{name} (shadow)", name=name) if facts.shadow_share > 0.5 else name,
            share(facts.good_share) if facts.hours else _("no scans"),
            share(facts.service_factor),
            *(number(figure, facts.unit) for figure in (facts.mean, facts.swing, facts.rmse)),
        ]
        for name, facts in report.sensors.items()
    ]
    return table([_("Sensor"), _("Time good"), _("Service factor"), _("Mean"), _("Swings"), _("RMSE")], rows)


def _changes(changes: list[Change]) -> Html:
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
    headings = [_("Time"), _("Sensor"), _("What"), _("Who"), _("Why"), _("Error, new ÷ old")]
    return table(headings, rows, words=range(5))
