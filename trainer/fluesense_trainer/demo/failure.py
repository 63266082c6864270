"""The demo's last act: an analyser reads half in both plants, and is repaired."""

from collections.abc import Iterator
from dataclasses import dataclass

from fluesense._scan import Bit, Output
from fluesense.messages import _
from fluesense_trainer.demo.wording import QUALITIES
from fluesense_trainer.simulator.upsets import Upset

PPM_FOR_MG = 0.487


@dataclass
class AnalyserFailure:
    """Tells what the gateway made of it, each step once."""

    tag: str
    at_s: float
    for_s: float
    caught: bool = False
    repaired: bool = False
    recovered: bool = False

    @property
    def upset(self) -> Upset:
        return Upset("scaled", self.tag, self.at_s, self.for_s, size=PPM_FOR_MG)

    def opening(self) -> str:
        return _(
            "Now {tag} fails in both plants, with no flag: it reads ppm for mg/Nm3, about half.", tag=self.tag
        )

    def news(self, time_s: float, published: Output) -> Iterator[str]:
        age_s, fault = time_s - self.at_s, published.fault
        at = f"{age_s / 60:5.1f} min  "
        # A fall that the plant may have made is unexplained, and sets only the second.
        suspected = bool(published.bits & (Bit.INSTRUMENT_SUSPECT | Bit.FEEDBACK_SUSPECT))
        if not self.caught and suspected and fault and fault.tag == self.tag:
            self.caught = True
            yield at + _(
                "Caught: {tag}, {kind}. Quality: {quality}.",
                tag=fault.tag,
                kind=fault.kind,
                quality=QUALITIES[published.quality],
            )
        if not self.repaired and age_s > self.for_s:
            self.repaired = True
            yield at + (_("It is repaired.") if self.caught else _("It is repaired, and was not caught."))
        serving = published.quality == "good" and None not in published.advices.values()
        if self.caught and self.repaired and not self.recovered and serving and not suspected:
            self.recovered = True
            yield at + _("It is trusted again, and the advice is in use.")
