"""The gateway's state for Prometheus, gathered when it asks."""

from collections.abc import Callable, Iterator, Sequence
from math import nan

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from fluesense._scan import QUALITIES, REASONS
from fluesense.site.details import limit_of
from fluesense.status.facts import tracked
from fluesense.status.feed import SERVING, Feed, LinkState, SensorState, located

SENSOR_METRICS: dict[str, tuple[str, Callable[[SensorState], float | None]]] = {
    "value": ("The estimate; NaN while bad.", lambda state: state.estimate[0]),
    "lower": ("The lower end of the 90% interval.", lambda state: state.estimate[1]),
    "upper": ("The upper end of the 90% interval.", lambda state: state.estimate[2]),
    "analyser": ("The analyser's reading.", lambda state: state.around.reading),
    "advice": ("The advised reagent flow; NaN unless it may be used.", lambda state: state.output.advice),
    "limit": ("On the target's mean over a clock hour.", lambda state: limit_of(state.sensor.manifest)),
    "hour_mean": ("This clock hour's, so far.", lambda state: (at := state.watched.outlook) and at.hour.mean),
    "hour_heading": (
        "Its mean if the recent level lasts.",
        lambda state: (at := state.watched.outlook) and at.heading,
    ),
    "quality": ("0 bad, 1 uncertain, 2 good.", lambda state: state.output.grade),
    "drift_ratio": ("The recent error over the error at training.", lambda state: state.sensor.drift),
    "model_id": ("The running model, as in register 9.", lambda state: state.sensor.model_id),
    "scan_seconds": ("The last scan, from its poll to its block.", lambda state: state.scan_s),
    "written": ("0 while the block does not reach the PLC.", lambda state: not state.write_fault),
    "following": ("1 while the PLC says that it follows.", lambda state: state.around.following),
    "overruns_total": ("Scans that were late or missed.", lambda state: state.overruns),
}
LINK_METRICS: dict[str, tuple[str, Callable[[LinkState], float]]] = {
    "link_up": ("1 while the device answers.", lambda link: not link.fault),
    "tags_refused": ("Single tags that the device does not give.", lambda link: len(link.refusals)),
    "poll_seconds": ("The last successful poll.", lambda link: link.poll_s),
    "polls_total": ("Polls of the device.", lambda link: link.polls),
    "poll_failures_total": ("Polls that failed.", lambda link: link.failures),
}


class Metrics:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._process = ProcessCollector(registry=None)

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        sensors, links = self._feed.sensor_states(), self._feed.link_states()
        for name, (meaning, read) in SENSOR_METRICS.items():
            yield _family(name, meaning, ["sensor"], {(state.name,): read(state) for state in sensors})
        for name, (meaning, read_link) in LINK_METRICS.items():
            yield _family(name, meaning, ["device"], {(link.name,): read_link(link) for link in links})
        scans = {(s.name, word): n for s in sensors for word, n in zip(QUALITIES, s.counts, strict=True)}
        yield _family("scans_total", "Completed scans.", ["sensor", "quality"], scans)
        reasons = {
            (s.name, word): s.output.bits >> bit & 1 for s in sensors for bit, word in enumerate(REASONS)
        }
        yield _family("reason", "1 while this reason applies.", ["sensor", "reason"], reasons)
        yield from self._by_tag(sensors)
        yield _family("problems", "Other faults, such as a full disk.", [], {(): len(self._feed.problems())})
        yield from self._process.collect()

    def _by_tag(self, sensors: Sequence[SensorState]) -> Iterator[Metric]:
        site = self._feed.site
        advices = {
            (s.name, site.sensors[s.name].site_tag(reagent)): s.output.advices.get(reagent)
            for s in sensors
            for reagent in s.sensor.reagents
        }
        yield _family("reagent_advice", "As advice, for each reagent.", ["sensor", "reagent"], advices)
        serving = {
            (s.name, site.sensors[s.name].site_tag(reagent)): s.side(reagent).doser in SERVING
            for s in sensors
            for reagent in s.sensor.reagents
        }
        yield _family(
            "in_service", "1 while its advice is usable and followed.", ["sensor", "reagent"], serving
        )
        slips = {
            (s.name, site.sensors[s.name].site_tag(reagent), part): number
            for s in sensors
            for reagent, slip in s.sensor.slips.items()
            for part, number in zip(("value", "lower", "upper"), slip, strict=True)
        }
        yield _family("slip", "Ammonia slip, with its 90% interval.", ["sensor", "reagent", "part"], slips)
        faults = {
            (s.name, *located(site, s.name, at.tag), at.kind): 1 for s in sensors if (at := s.output.fault)
        }
        yield _family(
            "fault", "The tag that weighs most on the quality.", ["sensor", "tag", "device", "kind"], faults
        )
        slow = {(s.name, name): number for s in sensors for name, number in tracked(site, s).items()}
        yield _family("tracked", "A slow state, such as a reagent's strength.", ["sensor", "state"], slow)


def _family(name: str, meaning: str, labels: list[str], samples: dict) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"fluesense_{name}", meaning, labels=labels)
    for values, number in samples.items():
        family.add_metric(values, nan if number is None else float(number))
    return family
