"""A workbench on a real socket, and a client that does what its pages do."""

import http.client
import json
import re
import shutil
import time
from contextlib import contextmanager
from html import unescape
from threading import Thread
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from fluesense_trainer.job import make_files, write_files
from fluesense_trainer.recipe import load_recipe
from fluesense_trainer.workbench.server import listen, server_for

RECIPE = """\
#: exports = ["plant.csv"]
target = "nox"
inputs = ["load", "o2"]
time = "time"
period = "10s"
method = "linear"
"""


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return unescape(self.body.decode())


class WorkbenchClient:
    def __init__(self, folder, port):
        self.folder, self.port, self.address = folder, port, f"http://127.0.0.1:{port}/"

    def request(self, method, path, body=None, headers=(), **asked):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection.request(method, f"{path}?{urlencode(asked, doseq=True)}", body, dict(headers))
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        connection.close()
        return reply

    def get(self, path, **asked):
        return self.request("GET", path, **asked)

    def post(self, path, **form):
        return self.request("POST", path, urlencode(form, doseq=True))

    def version(self, page, **asked):
        return re.search(r'data-version="(\w+)"', self.get(page, **asked).text)[1]

    def on_recipe(self, action, recipe="r.toml", **form):
        return self.post(action, recipe=recipe, **{"version": self.version("/data", recipe=recipe)} | form)

    def edit(self, key, kind, value, **more):
        return self.on_recipe("/recipe/edit", key=json.dumps(key), kind=kind, value=value, **more)

    def faults(self, page, **asked):
        return dict(
            re.findall(
                r'(?s) data-place="(.*?)">.*?<span>(.*?)</span></li>',
                self.get(page, **asked).text,
            )
        )

    def finished(self, run):
        """The run's page, once it no longer asks to be loaded again."""
        for _ in range(3000):
            if "data-poll" not in (page := self.get("/runs", run=run).text):
                return page
            time.sleep(0.1)
        raise TimeoutError(run)


@contextmanager
def workbench(folder):
    with listen(0) as listener:
        server, port = server_for(folder), listener.getsockname()[1]
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield WorkbenchClient(folder, port)
        finally:
            server.should_exit = True
            thread.join()


def write_plant(folder, rows=1500):
    """`plant.csv`, in which nox follows load and o2, and a recipe for it, `r.toml`."""
    random = np.random.default_rng(0)
    load, o2, spare = (np.convolve(random.normal(size=rows + 29), np.ones(30), "valid") for _ in range(3))
    columns = 400 + 5 * load, 4 + o2 / 20, 80 + spare, 300 + 2 * load + o2 + random.normal(0, 0.3, rows)
    times = np.datetime64("2026-03-01T00:00:00") + 10 * np.arange(rows)
    lines = [f"{t},{a:.2f},{b:.3f},{c:.2f},{d:.2f}" for t, a, b, c, d in zip(times, *columns, strict=True)]
    (folder / "plant.csv").write_text("\n".join(["time,load,o2,spare,nox", *lines]) + "\n")
    (folder / "r.toml").write_text(RECIPE)


def add_run(folder, name):
    """A finished run of `r.toml`, without the wait for a process."""
    (run := folder / "runs" / name).mkdir(parents=True)
    shutil.copy(folder / "r.toml", run / "recipe.toml")
    (run / "progress.jsonl").touch()
    files = make_files(load_recipe(run / "recipe.toml"), [folder / "plant.csv"])[1]
    write_files(run / "model.onnx", files, True)
    return name
