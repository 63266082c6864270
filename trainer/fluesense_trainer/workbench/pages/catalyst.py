"""`fluesense catalyst` as a form."""

from typing import Any

from pydantic import ValidationError
from starlette.responses import Response

from fluesense.config import describe
from fluesense.errors import InputError
from fluesense_trainer.data.reading import Reading
from fluesense_trainer.simulator.catalysts import catalyst_designs
from fluesense_trainer.simulator.export import write_csv
from fluesense_trainer.tools.catalyst.answer import answer
from fluesense_trainer.tools.catalyst.designs import FaultAt, read_designs, read_duty
from fluesense_trainer.workbench.fields import FieldFault
from fluesense_trainer.workbench.folder import unused
from fluesense_trainer.workbench.visit import PageVisit, link, reply

ROLES = ("volume", "gas", "efficiency")
SIMULATED_DESIGNS = 60


def show(visit: PageVisit) -> Response:
    facts: dict[str, Any] = {"designs": None, "answer": None, "obstacle": None}
    duty = dict(zip(visit.asked.getlist("column"), visit.asked.getlist("value"), strict=False))
    try:
        if visit["file"]:
            stated = {role: visit[role] for role in ROLES if visit[role]}
            reading = Reading.model_validate({key: visit[key] for key in ("sheet", "decimal") if visit[key]})
            designs = facts["designs"] = read_designs(visit.files()[0], reading, stated)
            if pairs := [f"{name}={value}" for name, value in duty.items() if value.strip()]:
                facts["answer"] = answer(designs, read_duty(pairs, designs))
    except FaultAt as fault:
        facts["faults"] = [FieldFault(f"catalyst.{fault.place}", fault.message)]
    except InputError as error:
        facts["obstacle"] = error
    except ValidationError as error:
        facts["obstacle"] = describe(error)
    return visit.page("catalyst.html", **facts, duty=duty, exports=visit.folder.exports())


def simulate(visit: PageVisit) -> Response:
    with visit.folder.lock:
        path = unused(visit.folder.path("simulated-designs.csv"))
        write_csv(path, [catalyst_designs(SIMULATED_DESIGNS, 0)])
    return reply(go=link("/catalyst", file=path.name, recipe=visit["recipe"]))
