import pytest

import zcube
from tests.controllers.tables import GRIDS, OTHERS
from tests.helpers import flows_scenario, read_csv
from tests.integration.test_forwarding import assert_counters_match_routes

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("engine", ["linux", pytest.param("ovs", marks=pytest.mark.slow)])
@pytest.mark.parametrize("spec", [*OTHERS, *GRIDS, "custom"])
def test_real_packets_cross_the_ports_that_were_chosen(tmp_path, spec, engine):
    if spec == "custom":
        zcube.export("zcube,gpus=9,per_switch=3", "cables", out=tmp_path / "cables.csv")
    gpus = 9 if spec == "custom" else zcube.fabric(f"{spec},gpus_per_server=2")["gpus"]
    settings = f"cluster: {{gpus: {gpus}, gpus_per_server: 2}}\nfabrics: {{tested: '{spec}'}}\n"
    settings += "scale: {rate: 100000, stretch: 1}"
    scenario = flows_scenario(tmp_path, [f"0,{src},{(src + 3) % gpus},2.4GB" for src in range(gpus)], settings)
    metrics = zcube.run(scenario, engine=engine, out=tmp_path / "out")["fabrics"]["tested"]
    assert metrics["completed"] == metrics["transfers"] > 0
    assert_counters_match_routes(tmp_path / "out/tested")


@pytest.mark.parametrize("engine", ["ovs", pytest.param("linux", marks=pytest.mark.slow)])
def test_each_dimension_of_an_all_to_all_waits_for_the_one_before(tmp_path, engine):
    (tmp_path / "s.yaml").write_text(
        "cluster: {gpus: 8}\nfabrics: {tested: 'torus,dims=4x2'}\nscale: {rate: 100000, stretch: 1}\n"
        "workload: {type: collective, operation: all-to-all, size: 16GB}"
    )
    assert zcube.run(tmp_path / "s.yaml", engine=engine, out=tmp_path / "out")["fabrics"]["tested"]["collective"][
        "time_s"
    ]
    assert_counters_match_routes(tmp_path / "out/tested")
    rows = read_csv(tmp_path / "out/tested/transfers.csv")
    for later in (row for row in rows if float(row["start_s"]) > 0 and row["bytes"] == "4000000000"):
        fed_by = [
            row for row in rows if (row["dst"], row["start_s"], row["bytes"]) == (later["src"], "0", "2000000000")
        ]
        assert float(later["start_s"]) >= max(float(row["completion_s"]) for row in fed_by) - 1e-9
    assert len(rows) == 8 * 2 * (3 + 1)
