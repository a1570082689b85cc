"""Runs a scenario on a model, for the built-in labs. A model's results do not depend on the machine's speed."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from zcube.analysis.measurement import Measurement
from zcube.controllers.policies.choices.user import UserChoice
from zcube.engines.registry import find_engine
from zcube.results.recorder import Recorder
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.io.units import format_rate

_LABEL = "lab"


def modelled(
    engine: str, fabric: str, workload: Mapping[str, object], policy: UserChoice | None = None, **options: object
) -> Measurement:
    """Runs one workload on the fabric of a spec. `options` are further keys of the scenario."""
    built = build_fabric(fabric)
    cluster = {"gpus": built.gpus, "gpus_per_server": built.gpus_per_server, "nic": format_rate(built.nic_bps)}
    keys = {"engine": engine, "cluster": cluster, "fabrics": {_LABEL: fabric}, "workload": workload, **options}
    scenario = load_scenario(keys)
    model = find_engine(engine)
    job = model.adapt(by_label(make_jobs(scenario, {_LABEL: policy} if policy else {}))[_LABEL])
    recorder = Recorder(job)
    model.prepare([job], recorder).run(job, recorder)
    return Measurement(recorder.run())


def modelled_flows(engine: str, fabric: str, flows: str, queue_pairs: int, **options: object) -> Measurement:
    """As `modelled`, for the text of a flows file."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "flows.csv")).write_text(flows)
        return modelled(engine, fabric, {"type": "flows", "file": file, "queue_pairs": queue_pairs}, None, **options)
