"""What the report says of slip and of the catalysts."""

from collections.abc import Callable, Iterator

from fluesense.figures.numbers import number, share
from fluesense.messages import Message, _
from fluesense.performance.catalyst import LEAST_DAYS, CatalystFacts, SideFacts
from fluesense.performance.charts import daily_shares
from fluesense.performance.markup import Html, table, tag


def catalyst_section(catalyst: CatalystFacts, named: Callable[[str], str]) -> Iterator[Html]:
    rows = [
        [named(name), number(side.slip), share(side.share_over_limit), _change(side)]
        for name, side in catalyst.sides.items()
    ]
    yield tag("h3", _("Slip and the catalyst"))
    headings = [_("Reagent"), _("Mean slip"), _("Time over slip_limit"), _("Change of activity")]
    yield table(headings, rows, words=[0, 3])
    if outlook := catalyst_outlook(catalyst):
        yield tag("p", outlook, kind="caution")
    for name, side in catalyst.sides.items():
        if side.change is not None:
            most = max(side.activity.values())
            yield tag("h3", _("Activity of {reagent} by day, against its best", reagent=named(name)))
            yield daily_shares({day: each / most for day, each in side.activity.items()})


def slip_sentence(catalyst: CatalystFacts, named: Callable[[str], str]) -> Message:
    """Of the side that slips most."""
    name, side = max(catalyst.sides.items(), key=lambda each: each[1].slip)
    said = {"reagent": named(name), "slip": number(side.slip)}
    if side.share_over_limit is None:
        return _("The slip of {reagent} averaged {slip}.", **said)
    return _(
        "The slip of {reagent} averaged {slip}, and was over slip_limit for {share} of the time.",
        share=share(side.share_over_limit),
        **said,
    )


def catalyst_outlook(catalyst: CatalystFacts) -> Message | None:
    first, last = catalyst.outgrown or (None, None)
    if not first:
        return None
    if first == last:
        return _("Full load no longer fits both limits. Have the catalyst and the injection grid checked.")
    if not last:
        return _("Plan for catalyst: full load may cease to fit both limits from {first} on.", first=first)
    return _(
        "Plan for catalyst: full load will cease to fit both limits between {first} and {last}.",
        first=first,
        last=last,
    )


def _change(side: SideFacts) -> str:
    if not side.change_range:
        return _("not known before {days} days", days=LEAST_DAYS)
    low, high = side.change_range
    if low <= 0 <= high:
        return _("no clear change")
    return f"{share(side.change, '+')} ({share(low, '+')} … {share(high, '+')})"
