"""Kills a gateway and a run of deploys at random moments, and reads all that they leave."""

import json
import multiprocessing
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from itertools import cycle

from fluesense.commissioning.deploy import deploy, rollback
from fluesense.commissioning.export import export
from fluesense.gateway import persistence, updates
from fluesense.gateway.service import Gateway
from fluesense.model.sensor import Sensor
from fluesense.site.schema import load_site
from fluesense.storage.models import Journal
from fluesense.storage.state import State
from tests.gateway.sites import until
from tests.support import WINDOWS


def run_gateway(path, scanning):
    # It writes a hundred times as often as in service, so that kills land in the midst of writes.
    persistence.FLUSH_S = persistence.SAVE_S = updates.WATCH_S = 0.01
    with Gateway(load_site(path)):
        scanning.value = True
        time.sleep(60)


def run_deploys(path, models):
    site = load_site(path)
    for model in cycle(models):
        deploy(site, "s", model, shared=False, force=True)
        if model == models[-1]:
            rollback(site, "s", shared=False)


def run_kills(path, models, kills):
    context = multiprocessing.get_context("spawn" if WINDOWS else "forkserver")
    if not WINDOWS:
        context.set_forkserver_preload([__name__])
    site, draw, tally = load_site(path), random.Random(0), Counter()
    folder = site.data_folder
    sensors = {sensor.checksum: sensor for sensor in map(Sensor.load, [site.model_path("s"), *models])}
    while tally["kills"] < kills or not (tally["states"] and tally["history rows"]):
        scanning = context.RawValue("b")
        victims = [
            context.Process(target=run_gateway, args=[path, scanning]),
            context.Process(target=run_deploys, args=[path, models]),
        ]
        for victim in victims:
            victim.start()
        if draw.random() < 0.8:  # or a busy machine would see nothing but kills of a start
            until(partial(getattr, scanning, "value"), "the start", 60)
        draw.shuffle(victims)
        for victim in victims:
            time.sleep(draw.uniform(0, 0.3))
            victim.kill()
            victim.join()
            assert victim.exitcode == (-15 if WINDOWS else -9)
        tally["kills"] += 1
        tally["while scanning"] += scanning.value

        assert Sensor.load(site.model_path("s")).checksum in sensors
        for document in folder.glob("[!.]*.json"):
            assert json.loads(document.read_bytes())["format"] >= 1
        for saved in State.load(folder).sensors.values():
            sensors[saved.unpack().split(b":")[1].decode()].restore(saved.unpack())
            tally["states"] += 1
        tally["deploys"] = len(Journal.load(folder).changes)
        if (folder / "history.sqlite").exists():
            rows = 0
            with closing(sqlite3.connect(f"file:{folder}/history.sqlite?mode=ro", uri=True)) as history:
                with suppress(sqlite3.OperationalError):  # killed before its first table
                    rows = history.execute("SELECT COUNT(*) FROM scans").fetchone()[0]
                assert not rows or history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert rows >= tally["history rows"]
            assert not rows or export(site, "s", path.with_name("out.csv"), None, None).rows
            tally["history rows"] = rows
    return tally
