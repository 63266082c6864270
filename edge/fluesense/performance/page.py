"""The report as one printable page, which holds both languages."""

import string
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from math import isfinite

import numpy as np

from fluesense.messages import Language, Message, said
from fluesense.performance.dosing import DosingFacts
from fluesense.performance.facts import Report, SensorFacts
from fluesense.performance.matching import Contrast
from fluesense.storage.models import Change

SHOWN_LOSSES = 6
ACTIONS = {"deploy": "部署", "rollback": "回退", "acknowledge": "确认"}


class Html(str):
    """Markup. Any other text is escaped on its way in."""


def _html(content: object) -> str:
    if isinstance(content, Message):
        return _both(content, said(content, "zh"))
    return content if isinstance(content, Html) else escape(str(content))


def _both(en: str, zh: str) -> Html:
    return Html(f'<span lang="en">{escape(en)}</span><span lang="zh">{escape(zh)}</span>')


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
        body.append(_tag("section", _tag("h2", _both("Changes", "变更记录")), _changes(report.changes)))
    page = string.Template((files(__package__) / "assets/report.html").read_text("utf-8"))
    return page.substitute(title=escape(report.site), language=language or "", body="\n".join(body))


def _overview(report: Report) -> Html:
    headings = [
        ("Sensor", "软测量"),
        ("Time good", "良好时间"),
        ("Service factor", "投用率"),
        ("Hours over the limit", "超限小时数"),
        ("Mean", "均值"),
        ("Swings", "波动"),
        ("RMSE", "均方根误差"),
    ]
    rows = [
        [
            Html(escape(name) + _both(" (shadow)", "（影子模式）") * (facts.shadow_share > 0.5)),
            share(facts.good_share) if facts.hours else _both("no scans", "无扫描"),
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
    return _table((_both(*each) for each in headings), rows)


def _section(facts: SensorFacts) -> Iterator[Html]:
    if len(facts.days) > 1:
        what = ("In service, by day", "每日投用率") if facts.dosing else ("Time good, by day", "每日良好时间")
        yield _tag("h3", _both(*what))
        yield _bars(facts.days)
    if facts.dosing:
        yield from _dosing(facts, facts.dosing)
    if facts.losses:
        rows = [
            [each.cause, f"{each.hours:.2f}", share(each.hours / facts.hours), each.count or "–"]
            for each in facts.losses[:SHOWN_LOSSES]
        ]
        if rest := sum(each.hours for each in facts.losses[SHOWN_LOSSES:]):
            rows.append([_both("other causes", "其他原因"), f"{rest:.2f}", share(rest / facts.hours), "–"])
        headings = [("Time lost to", "损失原因"), ("Hours", "小时"), ("Share", "占比"), ("Times", "次数")]
        yield _table((_both(*each) for each in headings), rows)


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
    headings = [("Reagent", "还原剂"), ("Service factor", "投用率"), ("Mean flow", "平均流量")]
    rows = [
        [name, share(factor), number(dosing.mean_flows[name], dosing.flow_unit)]
        for name, factor in dosing.service_factors.items()
    ]
    yield _table((_both(*each) for each in headings), rows)
    per_nox = _both("Reagent for each unit of NOx removed", "脱除单位 NOx 的还原剂耗量")
    yield _tag("p", per_nox, ": ", _tag("b", number(dosing.reagent_per_nox, dosing.reagent_per_nox_unit)))
    matched, tags = dosing.comparison, ", ".join(filter(None, [dosing.load, *dosing.inlets]))
    yield _tag("h3", _both("Advice on and off, at equal load and inlet", "相同负荷与入口浓度下的投退对比"))
    if matched.why_not:
        yield _tag(
            "p",
            _both("They cannot be compared: ", "无法对比："),
            matched.why_not,
            _both(".", "。"),
            kind="caution",
        )
    else:
        labels = {
            "reagent": (_both("Reagent", "还原剂流量"), dosing.flow_unit),
            "reagent_per_nox": (per_nox, ""),
            "outlet": (facts.target, facts.unit),
            "swing": (_both("Swings", "波动"), facts.unit),
        }
        headings = [
            ("", ""),
            ("On", "投入"),
            ("Off", "退出"),
            ("Change", "变化"),
            ("95% interval", "95% 置信区间"),
            ("", ""),
        ]
        effects = (_effect(*labels[name], effect) for name, effect in matched.effects.items())
        yield _table((_both(*each) for each in headings), effects)
        on, off = matched.hours_on, matched.hours_off
        yield _tag(
            "p",
            _both(
                f"{on:g} h on and {off:g} h off, matched by {tags}.",
                f"投入 {on:g} 小时，退出 {off:g} 小时，按 {tags} 配对。",
            ),
        )
    yield from (_tag("p", caution, kind="caution") for caution in matched.cautions)


def _effect(label: str, unit: str, effect: Contrast) -> list[object]:
    verdict = ("lower", "降低") if effect.high < 0 else ("higher", "升高") if effect.low > 0 else None
    return [
        label,
        number(effect.on, unit),
        number(effect.off, unit),
        share(effect.change, "+"),
        f"{share(effect.low, '+')} … {share(effect.high, '+')}",
        _tag("b", _both(*verdict)) if verdict else _both("no clear change", "无明显变化"),
    ]


def _changes(changes: list[Change]) -> Html:
    headings = [
        ("Time", "时间"),
        ("Sensor", "软测量"),
        ("What", "操作"),
        ("Who", "操作人"),
        ("Why", "原因"),
        ("Error, new ÷ old", "新旧误差比"),
    ]
    rows = [
        [
            each.time[:16].replace("T", " "),
            ", ".join(each.sensors),
            _both(
                each.action + ", forced" * each.forced,
                ACTIONS.get(each.action, each.action) + "（强制）" * each.forced,
            ),
            each.who,
            each.reason,
            f"{each.comparison.ratio[0]:.2f}" if each.comparison and each.comparison.ratio else "–",
        ]
        for each in changes
    ]
    return _table((_both(*each) for each in headings), rows, kind="words")
