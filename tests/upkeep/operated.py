"""Days of a gateway's history in a moment: the real sensor and record, with no sockets and no clock."""

from contextlib import closing

import numpy as np

from fluesense import Sensor
from fluesense._scan import FAULT_KINDS, Bit
from fluesense.site.details import details_of, source_digests
from fluesense.site.schema import load_site
from fluesense.storage.history import FORMAT_VERSION, History
from fluesense.storage.layout import RECORD, Layout
from fluesense.storage.reader import Reader
from tests.gateway.sites import floats, write_site
from tests.history.recorded import scans_of

START_S = 1_772_323_200.0  # 2026-03-01, after the simulator's own histories


def site_with(folder, model, tags, units=None, link=None, **sensor):
    """The sensor "s", whose model file has the content `model`. Only with a `link` is it for running."""
    (folder / "s.onnx").write_bytes(model)
    keys = floats(**{tag: 2 * place for place, tag in enumerate(tags)})
    return write_site(
        folder / "site.toml",
        devices={"plc": link or {"tcp": "192.0.2.10:502"}},
        tags={tag: each | {"unit": (units or {}).get(tag, "")} for tag, each in keys.items()},
        sensors={"s": {"model": "s.onnx"} | sensor},
    )


class Operated:
    """Every sensor of the site is recorded as running the model of "s"."""

    def __init__(self, path, start_s=START_S):
        self.path, self.time_s = path, start_s
        self.start()

    def start(self):
        self.site = load_site(self.path)
        self.sensor = Sensor.load(self.site.model_path("s"))
        details = {name: details_of(entry, self.sensor) for name, entry in self.site.sensors.items()}
        sources, devices = source_digests(self.site, 1.0), dict.fromkeys(self.site.tags, "plc")
        period_s = self.sensor.manifest.period_s
        self.layout = Layout(
            period_s, sources, list(details), FORMAT_VERSION, details, devices, list(FAULT_KINDS)
        )

    def record(self, readings):
        """Replays and records columns that go by the site's tags, and returns the results."""
        columns = {tag: np.asarray(readings[tag], np.float32) for tag in self.site.tags}
        results = self.sensor.replay(np.column_stack([columns[tag] for tag in self.sensor.tags]))
        records = np.zeros((len(results), max(1, len(self.sensor.reagents))), RECORD)
        for name in set(RECORD.names) - {"model_id"}:
            records[name] = results[name][:, None]
        if self.sensor.reagents:
            records["advice"], records["flow"] = results.advices, results.flows
        records["model_id"] = self.sensor.model_id
        records["bits"] |= int(Bit.SHADOW) * self.site.sensors["s"].shadow
        self.append(np.tile(records, len(self.site.sensors)), columns)
        return results

    def append(self, records, columns, events=()):
        self.site.data_folder.mkdir(exist_ok=True)
        with closing(History(self.site.data_folder, 10**10)) as history:
            history.append(scans_of(self.layout, records, self.time_s, **columns), events)
            while Reader(history).summarise():
                pass
        self.time_s += len(records) * self.layout.period_s


def closed_loop(plant, sensor, following):
    """The plant's columns, while its PLC follows the advice in the scans that `following` marks."""
    rows, advices = [], {}
    for follows in following:
        rows.append(plant.step(**advices if follows else {}))
        advices = sensor.step(rows[-1]).advices
    return {tag: np.array([row[tag] for row in rows]) for tag in rows[0]} | {"in_use": following}
