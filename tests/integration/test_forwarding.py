"""Real packets through real switches: do they go where the policy says?"""

import os
import re
import subprocess
from collections import Counter

import pytest

import zcube
from tests.helpers import flows_scenario, read_csv
from zcube.controllers.policies.registry import make_policy
from zcube.engines.registry import find_emulated_engine
from zcube.testbed.emulation import ovs
from zcube.testbed.emulation.links import LinkModel
from zcube.testbed.emulation.queues import QueueReader
from zcube.testbed.emulation.sandbox import Sandbox
from zcube.testbed.fabrics import build_fabric
from zcube.traffic.sockets.probe import trace

pytestmark = pytest.mark.integration

# Small, but with parallel cables in the ZCube and several lanes and a bond in the ROFT.
SPECS = {"zcube": "zcube,gpus=8,per_switch=4,cables=2", "roft": "roft,gpus=8,per_leaf=2,nic_ports=2"}
SMALL = "cluster: {gpus: 8, gpus_per_server: 2}\nscale: {rate: 200000, stretch: 2}\nfabrics:\n" + "".join(
    f"  {label}: {spec}\n" for label, spec in SPECS.items()
)
ENGINES = [pytest.param("ovs", marks=pytest.mark.core_full), "linux"]


def small_emulator(engine, label):
    policy = make_policy(build_fabric(f"{SPECS[label]},gpus_per_server=2"))
    return policy, find_emulated_engine(engine).build(policy, LinkModel(rate_scale=20_000, buffer_bytes=123_456))


def trace_everything(caller, engine, label):
    policy, emulator = small_emulator(engine, label)
    routes = [route for src in (0, 5) for dst in range(8) if src != dst for route in policy.candidates(src, dst)]
    traces = [trace(emulator, route, timeout_s=20) for route in routes]
    return routes, traces, QueueReader(emulator).read()["frames"].tolist(), emulator.datapath


@pytest.mark.parametrize("label", SPECS)
@pytest.mark.parametrize("engine", ENGINES)
def test_probes_follow_the_policy_and_no_other_frame_is_sent(engine, label):
    routes, traces, frames, datapath = Sandbox().run(trace_everything, engine, label)
    assert traces == [(route.ports, True) for route in routes]
    crossings = Counter(port for route in routes for port in route.ports)
    assert frames == [crossings[port] for port in range(len(frames))]
    assert datapath == os.environ.get("ZCUBE_EXPECT_DATAPATH", datapath)


def trace_without_rules(caller):
    policy, emulator = small_emulator("ovs", "zcube")
    subprocess.run(["ovs-ofctl", "del-flows", "leaf4"], check=True)
    ovs.forget_cached_flows()
    blocked, clear = policy.candidates(0, 7)
    return blocked, trace(emulator, blocked, timeout_s=1), trace(emulator, clear, timeout_s=20).delivered


def test_the_probe_shows_where_a_packet_is_lost():
    route, seen, other_path_works = Sandbox().run(trace_without_rules)
    assert seen.ports == route.ports[:2]
    assert not seen.delivered
    assert other_path_works


def read_back(caller):
    _, emulator = small_emulator("ovs", "zcube")

    def show(node, *command):
        with emulator.inside(node):
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    shapers = {
        name: show(port.node, "tc", "class", "show", "dev", name) + show(port.node, "tc", "qdisc", "show", "dev", name)
        for index, port in enumerate(emulator.fabric.ports)
        for name in [emulator.fabric.port_name(index)]
    }
    return shapers, show(8, "ovs-ofctl", "-O", "OpenFlow13", "dump-flows", "leaf1"), show(8, "ip", "route", "show")


@pytest.mark.core_full
def test_every_port_is_shaped_no_rule_floods_and_there_is_no_route_out():
    shapers, flows, routes = Sandbox().run(read_back)
    assert len(shapers) == 2 * (16 + 8)
    # 200 Gb/s over 20,000, and 66 bytes of header for every 8,948 of payload.
    assert all("rate 10073Kbit" in text and "limit 123456b" in text for text in shapers.values())
    assert set(re.findall(r"actions=([a-z_,:A-Z]+)", flows)) == {"dec_ttl,output:", "drop"}
    assert routes == ""


@pytest.mark.parametrize("engine", [pytest.param("ovs", marks=pytest.mark.core), "linux"])
def test_port_counters_hold_exactly_the_bytes_that_were_routed_over_them(tmp_path, engine):
    rows = [f"0,g{src},g{(src + step) % 8},{(1 + src) * 10**9}" for src in range(8) for step in (2, 5)]
    scenario = flows_scenario(tmp_path, [*rows, "0,g0,g1,1GB", "500,g1,g6,1GB"], SMALL)
    summary = zcube.run(scenario, engine=engine, out=tmp_path / "out")
    zcube.run(scenario, engine="fluid", out=tmp_path / "model")
    for label in SPECS:
        metrics = summary["fabrics"][label]
        assert metrics["transfers"] == 17
        assert metrics["completed"] == 17
        assert metrics["drops"] == 0
        assert metrics["retransmissions"] == 0
        assert metrics["cases"]["main"]["fidelity"]["evidence"]["frames_lost"] == 0
        transfers, modelled = (read_csv(tmp_path / folder / label / "transfers.csv") for folder in ("out", "model"))
        assert [row["ports"] for row in transfers] == [row["ports"] for row in modelled]
        assert_counters_match_routes(tmp_path / "out" / label)


def assert_counters_match_routes(folder):
    """Check that each port counted the bytes routed over it. The emulation sends 1/100,000 of the real bytes."""
    expected = Counter()
    for row in read_csv(folder / "transfers.csv"):
        for port in row["ports"].replace(">", " ").split():
            expected[port] += int(row["bytes"]) // 100_000 // len(row["ports"].split())
    counted = {row["port"]: int(row["emulated_bytes"]) for row in read_csv(folder / "ports.csv")}
    assert {port: size for port, size in counted.items() if size} == expected
