"""The time and memory that it takes to plan the largest fabrics and to check their cabling."""

import json
import tempfile
from pathlib import Path

from benchmarks.common import Rows, cost_of
from zcube.planning.cabling.check import neighbours_in
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.miswiring import Mistake, miswired

_ZCUBE, _ROFT = (f"{kind},gpus=16384,switch=51.2T" for kind in ("zcube", "roft"))


def run() -> Rows:
    yield "Command", "Time", "Peak memory"
    with tempfile.TemporaryDirectory() as folder:
        for name, spec, options in (
            ("ZCube", _ZCUBE, ()),
            ("ROFT", _ROFT, ()),
            ("ZCube, `--from` ROFT", _ZCUBE, ("--from", _ROFT)),
        ):
            yield f"`plan`: {name}", *cost_of("plan", spec, "--out", f"{folder}/{name}", *options)
        for switch, neighbours in neighbours_in(miswired(build_fabric(_ZCUBE), [Mistake(random=20)], 1)).items():
            entries = [
                {f"swp{near}": {"chassis": {device: {}}, "port": {"id": {"value": ports[0]}}}}
                for near, device, ports in neighbours
            ]
            Path(folder, f"{switch}.json").write_text(json.dumps({"lldp": {"interface": entries}}))
        yield "`verify`: 49,152 cables, 20 mistakes", *cost_of("verify", f"{folder}/ZCube", folder, status=1)
