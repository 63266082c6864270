"""The mass balance as a witness of level: while it closes, the meter and the outlet analyser read true."""

import numpy as np

from fluesense_trainer.control.feedback import Process
from fluesense_trainer.identify.plant import PlantModel
from fluesense_trainer.identify.reagent.effect import Effect
from fluesense_trainer.signals import Signal, constant, measured, real

BRIEF_S, USUAL_S = 180, 7200
OUTLET_S, METER_S = 1200, 300  # for which it must have closed; a wrong meter opens it far wider
# The misfits within which it vouches for an instrument, and beyond which against it.
OUTLET_SHARES = (0.12, 0.5)  # of the usual reading
METER_SHARES = (0.07, 0.14)  # of the flow
NOT_VOUCHING = 1.1  # nor objecting
MOST_WANDER = 0.35  # of the usual reading, in training: a looser balance could close on a fault by chance


def apart_from_balance(
    plant: PlantModel,
    effect: Effect,
    needed: Signal,
    gain: Signal,
    scale: tuple[np.ndarray, np.ndarray],
    process: Process,
) -> dict[str, Signal]:
    """`Expected.apart` by tag, from how far the balance is from where it closed while both were trusted."""
    problem, period = plant.problem, plant.problem.recipe.period
    assert period and effect.response
    level = abs(effect.response.level)

    def misfit(flow: Signal, outlet: Signal) -> Signal:
        excess = ((gain * flow).delayed(process.dead) - needed).low_pass(1 / process.rate)
        return excess - outlet.through(*scale)

    # A start or a stop leaves the outlet far from its level, where the balance is not linear.
    running = real(effect.outlet).within(level / 2, 2 * level)
    trusted = misfit(real(effect.name), running) + real(effect.name) * 0
    usual = trusted.filtered(USUAL_S / period)
    wander = trusted.low_pass(BRIEF_S / period) - usual.delayed(round(USUAL_S / period / 2))
    wandered = np.abs(problem.evaluate([wander], plant.sources.fills)[problem.running])
    if not np.isfinite(wandered).any() or np.nanquantile(wandered, 0.99) > MOST_WANDER * level:
        return {}
    flow, outlet = measured(effect.name), measured(effect.outlet)

    def apart(gap: Signal, shares: tuple[float, float], lasting_s: float) -> Signal:
        """Only a balance that has closed for a while vouches, and only one that is open now objects."""
        share = gap.clipped(-2 * shares[1], 2 * shares[1])
        now = abs(share.low_pass(BRIEF_S / period)).along((0, *shares), (0, 1, 2))
        lately = abs(share.clipped(-shares[1], shares[1]).low_pass(lasting_s / period)) * (1 / shares[0])
        return Signal("max", (now, lately.clipped(0, NOT_VOUCHING))).otherwise(constant(1))

    # Beside the flow the plant's lag hardly counts, and without it a mended meter is seen sooner.
    at_once = gain * flow - needed - outlet.held().through(*scale) - usual
    return {
        effect.outlet: apart((misfit(flow, outlet) - usual) * (1 / level), OUTLET_SHARES, OUTLET_S),
        effect.name: apart(at_once / abs(needed + level), METER_SHARES, METER_S),
    }
