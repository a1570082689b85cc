"""A student's flows on the fluid engine, whose times do not depend on the machine."""

from collections.abc import Mapping
from typing import Any

from controllers.choices.user import UserChoice
from scenarios.engines.fluid import simulate
from scenarios.engines.run import Run
from scenarios.jobs import by_label, make_jobs
from scenarios.measurement import Measurement
from scenarios.schema import Scenario
from testbed.settings import validate


def modelled(
    fabric: object, workload: Mapping[str, Any], policy: UserChoice | None = None, **more: object
) -> Measurement:
    scenario = validate(Scenario, {"name": "lab", "fabrics": {"own": fabric}, "workload": workload, **more})
    job = by_label(make_jobs(scenario, {"own": policy} if policy else {}))["own"]
    return Measurement("own", "main", job, Run(simulate(job).outcomes))
