"""Small inputs for the tests of the released interface."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT

FILES = {
    "tiny.yaml": """
cluster: {gpus: 4, gpus_per_server: 1}
fabrics:
  zcube: {type: zcube, per_switch: 2}
  roft: {type: roft, per_leaf: 2}
  unused: {type: roft, per_leaf: 2}
workload: {type: kv-burst, senders: [rank0, all], requests: 4}
""",
    "trace.csv": "seen,asked,answered\n0,100,10\n2500,300,30\n",
    "flows.csv": "start_s,src,dst,bytes\n0,g0,g3,1GB\n",
    "mine.py": "def first(request):\n    return request.paths[0]\n",
    "aliases.csv": "device,alias,port,plan_device\nrack9-tor,,,leaf1\n",
    "app.py": """
from os_ken.base.app_manager import OSKenApp

class Silent(OSKenApp):
    OFP_VERSIONS = [4]

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        print("my app has started")
""",
}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Makes the working directory a folder with FILES, claims' assumptions, and a stored plan with its cables."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    shutil.copy(Path(__file__).with_name("assumptions.yaml"), ".")
    shutil.copytree(ROOT / "tests/formats/plan-1", "plan")
    cables = [",".join(line.split(",")[:4]) for line in Path("plan/cables.csv").read_text().splitlines()]
    Path("observed.csv").write_text("\n".join(cables).replace("leaf1", "rack9-tor"))


@pytest.fixture
def scheduler():
    """The address of a Dask cluster on loopback, whose one worker is a thread of this process."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address
