import pytest

import zcube
from tests.controllers.tables import OTHERS
from tests.helpers import flows_scenario
from tests.integration.test_forwarding import assert_counters_match_routes

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("engine", ["linux", pytest.param("ovs", marks=pytest.mark.slow)])
@pytest.mark.parametrize("spec", [*OTHERS, "custom"])
def test_real_packets_cross_the_ports_that_were_chosen(tmp_path, spec, engine):
    if spec == "custom":
        zcube.export("zcube,gpus=9,per_switch=3", "cables", out=tmp_path / "cables.csv")
    gpus = 9 if spec == "custom" else zcube.fabric(f"{spec},gpus_per_server=2")["gpus"]
    settings = f"cluster: {{gpus: {gpus}, gpus_per_server: 2}}\nscale: {{rate: 100000, stretch: 1}}\n"
        f"fabrics: {{own: '{spec}'}}"
    scenario = flows_scenario(tmp_path, [f"0,{src},{(src + 3) % gpus},2.4GB" for src in range(gpus)], settings)
    figures = zcube.run(scenario, engine=engine, out=tmp_path / "out")["fabrics"]["own"]
    assert figures["completed"] == figures["transfers"] > 0
    assert_counters_match_routes(tmp_path / "out/own")
