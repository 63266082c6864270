"""What the gateway tells the status page, whenever the page's own threads ask."""

from collections.abc import Mapping, Sequence
from math import nan
from types import MappingProxyType
from typing import NamedTuple, Protocol

from fluesense._scan import Output, PumpState
from fluesense.figures.outlook import Outlook
from fluesense.messages import Message
from fluesense.model.sensor import Sensor
from fluesense.site.schema import Site
from fluesense.storage.layout import Details, Scan


class Surroundings(NamedTuple):
    """What the last scan read beside the model's inputs."""

    reading: float = nan  # the target's analyser, if it is real
    doubted: float = nan  # or if it is not believed
    held: bool = False
    setpoint: float = nan
    following: float = nan  # 1 or 0, as the PLC says


LEVELS = ("alarm", "warning", "saving", "note")
SERVING = ("fluesense", "offered")  # the second where nothing tells whether the PLC follows


class Side(NamedTuple):
    """One reagent."""

    doser: str = "no_advice"  # one of SERVING; or why the PLC doses: also shadow, unwritten or not_followed
    since_s: float | None = None  # when dosing last changed hands, if it has since the start
    state: str = ""  # of its advice
    outlet: float = nan  # its own analyser
    recent_outlet: float = nan


class Pump(NamedTuple):
    state: PumpState
    switched: Output  # where the target would settle, were this pump alone switched


class Watched(NamedTuple):
    """What the gateway has gathered of a dosing sensor over its scans."""

    sides: Mapping[str, Side] = MappingProxyType({})
    outlook: Outlook | None = None
    pumps: Mapping[str, Pump] = MappingProxyType({})
    planned: Output | None = None  # where it would settle with the pumps that the advice leads to


class SensorState(NamedTuple):
    name: str
    sensor: Sensor  # the running model: it is only read
    output: Output  # as the PLC sees it now, so bad while the scan is stalled
    counts: Sequence[int] = (0, 0, 0)  # completed scans by grade: bad, uncertain, good
    overruns: int = 0  # scans that were late or missed
    scan_s: float = 0.0  # the last scan, from its poll's start to its published block
    around: Surroundings = Surroundings()
    shadow: Output | None = None  # of a shadow, what it would publish in service
    write_fault: str | None = None  # why its block does not reach the PLC
    watched: Watched = Watched()

    @property
    def own(self) -> Output:
        return self.shadow or self.output

    def side(self, reagent: str) -> Side:
        return self.watched.sides.get(reagent, Side())

    def doubts(self, tag: str) -> bool:
        """Whether that instrument may be reading wrong, which is more than being held."""
        fault = self.own.fault
        unlisted = fault and fault.tag == tag and fault.kind in ("frozen", "unexplained")
        return bool(unlisted) or any(each.tag == tag for each in self.sensor.suspects)

    @property
    def estimate(self) -> tuple[float, float, float]:
        """Value, lower and upper. A bad scan has none, whatever its block still holds."""
        out = self.output
        return (out.value, out.lower, out.upper) if out.grade else (nan, nan, nan)


class LinkState(NamedTuple):
    name: str
    endpoint: str
    fault: str = ""  # empty while the link is up
    polls: int = 0
    failures: int = 0
    poll_s: float = 0.0  # the last successful poll
    refusals: Mapping[str, str] = MappingProxyType({})  # single tags that it does not give, and why


class Task(NamedTuple):
    level: str  # one of LEVELS
    what: str
    sentences: list[Message]  # what follows from it, and what to do
    command: str = ""


def located(site: Site, sensor: str, model_tag: str) -> tuple[str, str]:
    """The site's name for a model's tag, and its device. A formula has none."""
    tag = site.sensors[sensor].site_tag(model_tag)
    return tag, site.tags[tag].device if tag in site.tags else ""


class Feed(Protocol):
    """No method may block, or take a lock that a scan needs. Any text may be a `Message`."""

    site: Site

    def now_s(self) -> float:
        """On the history's clock."""

    def sensor_states(self) -> Sequence[SensorState]: ...

    def details(self) -> dict[str, Details]:
        """Of every sensor as it is running."""

    def link_states(self) -> Sequence[LinkState]: ...

    def why_unread(self, tag: str) -> str | None: ...

    def recent_scans(self) -> Sequence[Scan]:
        """Those that are still in memory, whether or not they are on the disk."""

    def problems(self) -> Sequence[str]:
        """Lasting faults beside sensors and links, such as a full disk."""
