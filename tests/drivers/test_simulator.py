"""`simulate --serve --opcua`, as a user starts it."""

import subprocess

import numpy as np

from fluesense._scan import Block, Grade, Output
from fluesense_trainer.simulator.dcs import BLOCKS, Dcs
from fluesense_trainer.simulator.plant import Plant
from tests.models import make_model
from tests.support import COMMAND, invoke


def test_its_printed_sections_make_a_site_that_works_also_with_security(tmp_path):
    make_model(tmp_path / "m.onnx", {"load": 1})
    command = [*COMMAND, "simulate", "--serve", "0", "--opcua", "--part", "scr"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as plant:
        try:
            sections = "".join(line for _ in range(2) for line in iter(plant.stdout.readline, "\n"))
            site = tmp_path / "site.toml"
            site.write_text(
                sections.replace('security = "none"', 'timeout = "20s"') + '[sensors.s]\nmodel = "m.onnx"\n'
            )
            assert "accepts us" in invoke("trust", site, "--yes")
            assert "fits its models" in invoke("check", site, "--live")
        finally:
            plant.kill()


def test_it_follows_the_block_in_its_array():
    block = Block()
    with Dcs(Plant(0, 0, 10.0, parts=["scr", "ozone"])) as dcs:
        assert 'node = "ns=2;s=Fluesense.Block", index = 16 } for ozone' in dcs.site_sections()
        for _ in range(30):
            block.encode(Output(40, 39, 41, Grade.GOOD, advice=77), 1)
            words = np.frombuffer(block.registers(), ">u2").tolist()
            dcs.server.put({BLOCKS: [0] * 16 + words})
            dcs.scan()
    assert dcs.advice == {"nh3": None, "ozone": 77}
