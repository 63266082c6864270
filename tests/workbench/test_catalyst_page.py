import json

from fluesense_trainer.report.numbers import amount
from tests.support import called


def test_the_page_gives_the_volume_of_the_command(bench):
    table = bench.post("/catalyst/simulate").json["go"].partition("=")[2]
    duty = {"gas": "1200000", "efficiency": "85"}
    done = called("catalyst", bench.folder / table, *map("=".join, duty.items()), "--json")
    page = bench.get("/catalyst", file=table, column=list(duty), value=list(duty.values())).text
    assert f"<h2>{amount(json.loads(done.stdout)['volume'])} " in page
    assert "the duty lacks" in bench.get("/catalyst", file=table, column="gas", value="1200000").text
