"""PFC and DCTCP with real frames."""

import json
import os
import struct
from collections import Counter
from itertools import pairwise

import pytest
from scapy.utils import RawPcapReader

import zcube
from tests.helpers import flows_scenario, read_csv, zcube_command
from zcube.testbed.emulation.features import check_transport
from zcube.testbed.model.transport import Transport

pytestmark = pytest.mark.integration

# Two leaves of four GPUs, and one cable from each to the spine, with room for two GPUs' traffic.
FUNNEL = """
cluster: {gpus: 8, gpus_per_server: 1}
fabrics: {f: 'roft,per_leaf=4,oversubscription=4'}
scale: {rate: 100000, stretch: 10}
"""
# g0 and g1 cross the spine. Only g0 goes to g7, which three of its neighbours flood.
FLOOD = [*(f"0,g{src},g7,5GB" for src in (0, 4, 5, 6)), "0.1,g1,g4,2GB"]


@pytest.mark.parametrize("engine", [pytest.param("ovs", marks=pytest.mark.core_full), "linux"])
def test_pauses_spread_to_the_nics_lose_nothing_and_catch_a_bystander(tmp_path, engine):
    scenario = flows_scenario(tmp_path, FLOOD, FUNNEL + "pfc: true\nbuffer: 600kB")
    summary = zcube.run(scenario, engine=engine, out=tmp_path / "out", settings={"workload.queue_pairs": 1})
    metrics = summary["fabrics"]["f"]["cases"]["main"]
    assert metrics["completed"] == 5
    assert metrics["drops"] == 0
    assert metrics["retransmissions"] == 0
    assert [(victim["src"], victim["root"]) for victim in metrics["pfc"]["victims"]] == [("g1", "leaf2 → g7")]
    assert [row["victim"] for row in read_csv(tmp_path / "out/f/transfers.csv")] == ["0", "0", "0", "0", "1"]

    pauses = read_csv(tmp_path / "out/f/pauses.csv")
    order = list(dict.fromkeys(row["port"] for row in pauses))
    assert order.index("spine1-eth2") < order.index("leaf1-eth5") < order.index("g1-eth0")
    ports = read_csv(tmp_path / "out/f/ports.csv")
    assert {row["port"]: int(row["pauses"]) for row in ports if row["pauses"] != "0"} == Counter(
        row["port"] for row in pauses
    )

    with RawPcapReader(str(tmp_path / "out/f/pauses.pcap")) as capture:
        frames = [frame for frame, _ in capture]
    assert {frame[:6].hex() + frame[12:18].hex() for frame in frames} == {"0180c2000001" + "8808" + "0101" + "0008"}
    quanta = Counter(struct.unpack_from("!H", frame, 18 + 2 * 3)[0] for frame in frames)
    assert quanta == {0xFFFF: len(pauses), 0: len(pauses)}
    page = (tmp_path / "out/report.html").read_text()
    for part in ("Where PFC paused", 'class="paused"', "Victims of PFC"):
        assert part in page


def test_the_same_flood_without_pfc_overflows_that_buffer(tmp_path):
    scenario = flows_scenario(tmp_path, FLOOD, FUNNEL + "congestion_control: none\nbuffer: 600kB")
    summary = zcube.run(scenario, engine="linux", out=tmp_path / "out", settings={"scale": {"rate": 1e4, "stretch": 1}})
    assert summary["fabrics"]["f"]["drops"] > 0
    assert not (tmp_path / "out/f/pauses.csv").exists()


def test_a_control_loop_that_cannot_keep_up_degrades_the_run(tmp_path):
    scenario = flows_scenario(tmp_path, FLOOD, FUNNEL + "pfc: true")
    summary = zcube.run(scenario, engine="linux", out=tmp_path / "out", settings={"scale": {"rate": 400, "stretch": 1}})
    assert "PFC pauses and resumes came too late" in " ".join(summary["fabrics"]["f"]["fidelity"]["reasons"])


def test_frames_lost_with_a_link_do_not_leave_their_senders_paused(tmp_path):
    events = "pfc: true\nevents: [{at_s: 0.15, down: g7}]"
    scenario = flows_scenario(tmp_path, [*FLOOD, "0.2,g5,g6,1GB", "0.2,g0,g6,1GB"], FUNNEL + events)
    metrics = zcube.run(scenario, engine="linux", out=tmp_path / "out")["fabrics"]["f"]
    assert metrics["completed"] == 3
    assert metrics["cut_off"] == 4


def test_the_watchdog_reports_a_deadlock_and_the_other_fabrics_still_run(tmp_path):
    """With these ports dead, each transfer needs three switches, and the paths form a cycle through all four."""
    dead = ["g0-eth0", "g1-eth1", "g2-eth1", "g5-eth0"]
    events = json.dumps([{"at_s": 0, "down": name} for name in dead])
    settings = f"""
cluster: {{gpus: 8, gpus_per_server: 1}}
fabrics: {{cyclic: 'zcube,per_switch=4,cable_rate=200G,cables=1,pfc=true', lossy: 'zcube,per_switch=4'}}
scale: {{rate: 20000, stretch: 5}}
events: {events}
"""
    scenario = flows_scenario(tmp_path, [f"0.1,{pair},10GB" for pair in ("g0,g5", "g5,g0", "g1,g2", "g2,g1")], settings)
    done = zcube_command("run", scenario, "--engine", "linux", "--json", "--out", tmp_path / "out")
    fabrics = json.loads(done.stdout)["fabrics"]
    deadlocked = fabrics["cyclic"]["cases"]["main"]
    assert done.returncode == 1
    assert deadlocked["completed"] == 0
    assert fabrics["lossy"]["completed"] == 4
    assert "could deadlock" in done.stderr
    assert deadlocked["failure"].startswith("PFC deadlock")
    switches = [port.split("-")[0] for port in deadlocked["pfc"]["deadlock"]]
    links = {f"{a} → {b}" for a, b in pairwise([*switches, switches[0]])}
    assert links == set(fabrics["cyclic"]["buffer_cycles"][0]["links"])


@pytest.mark.core
def test_dctcp_keeps_the_queue_short_by_marks_or_is_refused_clearly(tmp_path):
    rows = [f"0,g{src},g7,10GB" for src in (4, 5)]
    scenario = flows_scenario(tmp_path, rows, FUNNEL)
    fabrics = {control: f"roft,per_leaf=4,congestion_control={control}" for control in ("dctcp", "none")}
    settings = {"fabrics": fabrics, "workload.queue_pairs": 1}
    try:
        check_transport(Transport("dctcp"))
    except zcube.MachineError:
        assert "ZCUBE_EXPECT_DATAPATH" not in os.environ, "this kernel should have DCTCP"
        with pytest.raises(zcube.MachineError, match=r"dctcp needs the kernel's .* or set congestion_control=window"):
            zcube.run(scenario, out=tmp_path / "out", settings=settings)
        assert not (tmp_path / "out").exists()
        return
    summary = zcube.run(scenario, out=tmp_path / "out", settings=settings)
    assert [(fabric["completed"], fabric["drops"]) for fabric in summary["fabrics"].values()] == [(2, 0)] * 2
    ports = {label: {row["peer"]: row for row in read_csv(tmp_path / "out" / label / "ports.csv")} for label in fabrics}
    assert int(ports["dctcp"]["g7"]["ecn_marks"]) == summary["fabrics"]["dctcp"]["ecn_marks"] > 0
    assert 3 * int(ports["dctcp"]["g7"]["mean_queued_bytes"]) < int(ports["none"]["g7"]["mean_queued_bytes"])
