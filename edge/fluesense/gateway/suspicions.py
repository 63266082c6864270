"""A suspicion is of an instrument, so it passes to whichever model reads that instrument next."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from fluesense._scan import FAULT_KINDS, Fault
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.model.sensor import Sensor
from fluesense.site.schema import SensorEntry, Site
from fluesense.storage.models import Journal, Running, archived
from fluesense.storage.state import SavedSensor, State, Suspect

log = logging.getLogger(__name__)


def suspects_of(sensor: Sensor, entry: SensorEntry) -> list[Suspect]:
    return [Suspect(entry.site_tag(fault.tag), fault.kind) for fault in (*sensor.suspects, *sensor.doubts)]


def saved_suspects(site: Site, name: str, state: State, journal: Journal) -> list[Suspect]:
    """Those that nobody has acknowledged since. A new or renamed sensor takes them from all the others."""
    found: list[Suspect] = []
    for each, saved in ({name: state.sensors[name]} if name in state.sensors else state.sensors).items():
        acknowledged_s = max(journal.acknowledgements(each) + journal.acknowledgements(name), default=0.0)
        if acknowledged_s <= saved.wall_s:
            found += _unpacked(site, each, saved) if saved.suspects is None else saved.suspects
    return found


def _unpacked(site: Site, name: str, saved: SavedSensor) -> list[Suspect]:
    """Up to 0.2.0, only the model that saved a state could tell its suspects."""
    with suppress(InputError, LookupError):
        sensor = Sensor.load(archived(site.data_folder, Running.load(site.data_folder).checksums[name]))
        sensor.restore(saved.unpack())
        return suspects_of(sensor, site.sensors[name])
    return []


def hand_over(suspects: Iterable[Suspect], sensor: Sensor, entry: SensorEntry) -> bool:
    """Whether the sensor had to start afresh, since it has been learning from one of them."""
    kinds = {each.site_tag: each.kind for each in suspects if each.kind in FAULT_KINDS}
    faults = [Fault(tag, kind) for tag in sensor.checked_tags if (kind := kinds.get(entry.site_tag(tag)))]
    own, taken = (*sensor.suspects, *sensor.doubts), []
    # A slip analyser is judged anew, since starting afresh for it would cost the advice.
    slips = {each.slip for each in sensor.manifest.advice.reagents} if sensor.manifest.advice else set()
    faults = [fault for fault in faults if fault.tag not in slips]
    for fault in faults:
        if fault.tag in (each.tag for each in own):
            continue
        if sensor.suspect(fault):
            taken.append(fault)
        else:
            log.warning(
                _(
                    "{tag} was suspect, but model {model_id} cannot watch it and will believe it; check the "
                    "instrument now",
                    tag=entry.site_tag(fault.tag),
                    model_id=sensor.model_id,
                )
            )
    if taken:
        timers = sensor.absorber.motors.timers if sensor.absorber else {}
        sensor.reset()
        if sensor.absorber:
            sensor.absorber.motors.timers = timers
        for fault in (*own, *taken):
            sensor.suspect(fault)
    return bool(taken)
