"""The absorber's demo: one plant follows the advice through the gateway, and its twin has its operators."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fluesense.console import echo
from fluesense.files import replacing
from fluesense.gateway.service import Gateway
from fluesense.messages import _
from fluesense.site.schema import load_site
from fluesense_trainer.demo.picture import Panel, Trace, side_by_side
from fluesense_trainer.demo.run import LIVE_SEED, site_file, train_model
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.simulator.instruments import Row
from fluesense_trainer.simulator.plc import FIRST_BLOCK, Plc
from fluesense_trainer.simulator.pumped import AbsorberPlant

HISTORY_DAYS = 10
SPEED = 1000
TRIP_AT = 0.7  # of the live run

log = logging.getLogger(__name__)


@dataclass
class Log:
    plant: AbsorberPlant
    outlet: list[float] = field(default_factory=list)
    kw: list[float] = field(default_factory=list)

    def note(self, row: Row) -> None:
        self.outlet.append(row["so2_out_true"])
        self.kw.append(sum(pump.kw * row[name] for name, pump in self.plant.design.pumps.items()))

    @property
    def facts(self) -> dict[str, float]:
        hours = np.array_split(self.outlet, max(round(len(self.outlet) * self.plant.period_s / 3600), 1))
        return {"kw": float(np.mean(self.kw)), "worst": max(float(each.mean()) for each in hours)}


def show_absorber(folder: Path, seconds: float, picture: Path) -> None:
    log.info(_("simulating {days} days of an absorber under its operators", days=HISTORY_DAYS))
    write_csv(history := folder / "history.csv", [AbsorberPlant().history(HISTORY_DAYS)])
    summary = train_model("absorber", folder, history)
    assert summary.absorber
    echo(*(summary.effects[name].text for name in summary.absorber.pumps), *summary.absorber.remarks)

    trip = f"pump-trip:pump_b,at={TRIP_AT * seconds * SPEED:.0f}s"
    own, advised = (Log(AbsorberPlant(seed=LIVE_SEED, faults=[trip])) for __ in range(2))
    with Plc(advised.plant) as plc:
        site = load_site(site_file({"absorber": FIRST_BLOCK}, folder, plc))
        with Gateway(site, SPEED) as gateway, suppress(KeyboardInterrupt):
            echo(
                _(
                    "The plant runs {speed} times faster than real time. Status page: {url}",
                    speed=SPEED,
                    url=gateway.status_url,
                )
            )
            own.plant.step()  # as the PLC did when it started
            for __ in plc.ticks(SPEED, lambda elapsed_s: elapsed_s >= seconds):
                before = plc.row
                own.note(own.plant.step())
                advised.note(plc.scan())
                for line in _switches(plc, before):
                    echo(line)
    if advised.kw:
        _conclude(own, advised, picture)


def _switches(plc: Plc, before: Row) -> Iterator[str]:
    assert isinstance(plc.plant, AbsorberPlant)
    for name in (name for name in plc.plant.motors if plc.row[name] != before[name]):
        facts = {"hours": plc.plant.time_s / 3600, "pump": name, "outlet": before["so2_out"]}
        if not plc.row[f"{name}_available"]:
            yield _("{hours:5.1f} h  {pump} trips, with the outlet at {outlet:.0f}", **facts)
        elif plc.row[name]:
            yield _("{hours:5.1f} h  {pump} starts, with the outlet at {outlet:.0f}", **facts)
        else:
            yield _("{hours:5.1f} h  {pump} stops, with the outlet at {outlet:.0f}", **facts)


def _conclude(own: Log, advised: Log, picture: Path) -> None:
    hours, limit = len(own.kw) * own.plant.period_s / 3600, own.plant.design.limit
    echo(
        _("Summary of {hours:.1f} hours. Every figure is simulated.", hours=hours),
        _("Under its operators: {kw:,.0f} kW, and {worst:.1f} mg/Nm3 in the worst hour.", **own.facts),
        _("Under advice: {kw:,.0f} kW, and {worst:.1f} mg/Nm3 in the worst hour.", **advised.facts),
    )
    panels = [
        Panel(
            title,
            _("{kw:,.0f} kW; {worst:.1f} mg/Nm³ in the worst hour", **each.facts),
            Trace(_("Outlet SO2, mg/Nm³"), each.outlet),
            Trace(_("Pumps, kW"), each.kw),
        )
        for title, each in ((_("under its operators"), own), (_("under advice"), advised))
    ]
    heading = _("One simulated absorber twice, under the same loads and coal")
    with replacing(picture) as stream:
        stream.write(side_by_side(heading, panels, hours, limit, least=0, steps=(5, 500)).encode())
    echo(_("Picture: {path}", path=picture.resolve()))
