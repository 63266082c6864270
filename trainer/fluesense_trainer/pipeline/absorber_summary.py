"""What the summary tells of an absorber: each pump's effect, and the saving to expect."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fluesense._scan import tower_units
from fluesense.messages import _, joined
from fluesense.model.absorber import Absorber
from fluesense_trainer.identify.absorber import TowerModel
from fluesense_trainer.identify.absorber.saving import Saving, expected_saving
from fluesense_trainer.pipeline.dosing_summary import EffectSummary, GainSummary
from fluesense_trainer.pipeline.train import Trained

NINETY_FIVE_PERCENT = 1.96  # deviations


@dataclass(frozen=True)
class PumpSummary:
    kw: float
    switches: int  # whose effect the history showed
    factor: float  # by which its stop multiplies the outlet, beside the pumps that most often ran
    factors: tuple[float, float]  # an interval of about 95%


@dataclass(frozen=True)
class AbsorberSummary:
    advises: bool
    text: str
    pumps: dict[str, PumpSummary]
    remarks: list[str] = field(default_factory=list)
    saving: Saving | None = None


def absorber_summary(trained: Trained) -> AbsorberSummary | None:
    manifest = trained.fitted.manifest
    if not (absorber := manifest.absorber):
        return None
    tower = trained.fitted.plant.tower
    pumps = _pumps(absorber, tower)
    if not manifest.accepted:
        return AbsorberSummary(False, _("No advice for the pumps: the model was not accepted."), pumps)
    if not manifest.feedback:
        text = _("No advice for the pumps: that needs the outlet's analyser; remove feedback = false.")
        return AbsorberSummary(False, text, pumps)
    saving = expected_saving(absorber, tower)
    text = _(
        "Advises {tags}, to keep {target} under {limit:g}.",
        tags=joined(absorber.advised),
        target=manifest.target,
        limit=absorber.limit,
    )
    return AbsorberSummary(True, text, pumps, [*_of_saving(saving), *_of_unswitched(absorber)], saving)


def pump_effects(trained: Trained) -> dict[str, EffectSummary]:
    """The gains are the model's own, so that they are the summary's `gains` too."""
    fitted, effects = trained.fitted, {}
    assert fitted.manifest.absorber
    target = fitted.manifest.target
    for name, pump in _pumps(fitted.manifest.absorber, fitted.plant.tower).items():
        (least, most), factor = pump.factors, pump.factor
        facts = {"tag": name, "target": target, "factor": factor, "least": least, "most": most}
        if not pump.switches:
            text = _(
                "{tag} never switched, so its effect is a guess from its power: a stop may multiply {target} "
                "by {least:.2g} to {most:.2g}.",
                **facts,
            )
            effects[name] = EffectSummary(False, text)
            continue
        text = _(
            "A stop of {tag} multiplies {target} by {factor:.3g} ({least:.3g} to {most:.3g}), from {count} "
            "switches.",
            count=pump.switches,
            **facts,
        )
        doubt = (most - least) / 2 / max(factor - 1, 1e-6)
        gains = {
            level: GainSummary(None, gain, abs(gain) * doubt) for level, gain in fitted.gains[name].items()
        }
        effects[name] = EffectSummary(
            True, text, gains=gains, dead_time_s=fitted.delays_s[name], outlet=target
        )
    return effects


def _pumps(absorber: Absorber, tower: TowerModel) -> dict[str, PumpSummary]:
    fit, blocks, pumps = tower.fit, tower.blocks, {}
    usual = int(np.bincount(blocks.running, blocks.weights).argmax())
    passed = np.median(
        ((blocks.outlet - fit.offset) / blocks.inlet)[(blocks.running == usual) & (blocks.weights > 0)]
    )
    usual_units = -np.log(max(passed, 1e-4))
    for place, pump in enumerate(absorber.pumps):
        sets = np.array([usual, usual | 1 << place, usual & ~(1 << place)])
        logs, slopes = tower_units(fit.terms, sets, np.zeros(3))
        units = usual_units * np.exp(logs[1:] - logs[0])
        lost, slope = units[0] - units[1], units @ (np.array([[1], [-1]]) * (slopes[1:] - slopes[0]))
        doubt = NINETY_FIVE_PERCENT * np.sqrt(
            slope @ fit.covariance @ slope + (usual_units * fit.wander.misfit) ** 2
        )
        factor, least, most = np.exp([lost, max(lost - doubt, 0), lost + doubt]).tolist()
        pumps[pump.tag] = PumpSummary(pump.kw, pump.switches, factor, (least, most))
    return pumps


def _of_saving(saving: Saving) -> Iterator[str]:
    then, advised = saving.then, saving.advised
    yield _(
        "Replayed on the identified absorber over {days:.1f} days, the advice takes the pumps' power from "
        "{then:,.0f} to {now:,.0f} kW, a saving of {share:.1%}, which is worth {money:,.0f} a year.",
        days=saving.days,
        then=then.kw,
        now=advised.kw,
        share=saving.share,
        money=round(saving.per_year, -3),
    )
    yield _(
        "Starts a day go from {starts_then:.1f} to {starts_now:.1f}, and hours over the limit from "
        "{then:.1%} to {now:.1%}.",
        starts_then=then.starts_a_day,
        starts_now=advised.starts_a_day,
        then=then.over,
        now=advised.over,
    )


def _of_unswitched(absorber: Absorber) -> Iterator[str]:
    for pump in (pump for pump in absorber.pumps if not pump.switches):
        yield _(
            "To show the effect of {tag}, switch it once at steady load and leave the other pumps alone for "
            "half an hour; before a stop, start another. A running sensor learns from that too.",
            tag=pump.tag,
        )
