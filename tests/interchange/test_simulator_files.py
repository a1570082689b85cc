"""Topologies and flows in the formats of HPCC, SimAI, ConWeave, ns3-datacenter and htsim."""

import pytest

import zcube
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.formats.topologies import read_topology
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.settings import validate
from zcube.traffic.workloads.flows.settings import Flows, read_flows

LINKS = "2 3\n0 2 {0} 1000ns 0.000000\n1 2 {0} 1us 0\n2 3 {0} 0.001ms 0\n"
PROSE = "\nFirst line: total node #, switch node #, link #\nsrc0 dst0 rate delay error_rate\n2 tiers, 10 Gbps\n"


def saved(tmp_path, text):
    (tmp_path / "theirs").write_text(text)
    return tmp_path / "theirs"


def topology(tmp_path, text):
    with collected_remarks() as remarks:
        return read_topology(saved(tmp_path, text)).cables, remarks


def flows(tmp_path, text, **options):
    with collected_remarks() as remarks:
        return read_flows(saved(tmp_path, text), 32, **options), remarks


@pytest.mark.parametrize(
    ("counts", "rate"),
    [
        ("4 2 3", "40Gbps"),
        ("4 2 3", "40.000Gbps"),
        ("4 2 1 3", "40000000000.0"),
        ("4 2 1 3 40000000000 40000000000", "40000000000"),
        ("4 1 0 2 3 A100", "40Gbps"),
    ],
)
def test_each_simulators_counts_are_read_and_prose_gets_no_remark(tmp_path, counts, rate):
    cables, remarks = topology(tmp_path, f"{counts}\n{LINKS.format(rate)}{PROSE}")
    assert [cable.rate_bps for cable in cables] == [40e9] * 3
    assert remarks == []
    assert zcube.inspect(tmp_path / "theirs")["gpus"] == 2


@pytest.mark.parametrize(
    ("counts", "more", "expected"),
    [
        ("4 2 3", "\n0 3 1Gbps 1us 0\n1 3 1Gbps 1us 0" + PROSE, "counts 3 links, but 5 are listed"),
        ("4 2 4", "0 3 1Gbps 0.02ms 0", "delays, of up to 20 µs, are ignored"),
        ("4 2 4", "3 2 1Gbps 1us 0", "1 link between nodes that are already joined"),
        ("5 2 3", "", "Left out 1 node with no link, such as node 4"),
    ],
)
def test_what_is_ignored_in_a_topology_gets_a_remark(tmp_path, counts, more, expected):
    _, (remark,) = topology(tmp_path, f"{counts}\n{LINKS.format('1Gbps')}{more}")
    assert expected in remark


def test_a_bare_rate_that_cannot_be_bits_per_second_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: the rate 100 has no unit"):
        topology(tmp_path, f"4 2 3\n{LINKS.format(100)}")


@pytest.mark.parametrize("port", ["", "100 "], ids=["ConWeave", "HPCC"])
def test_flows_are_read_with_or_without_a_port(tmp_path, port):
    listed, remarks = flows(tmp_path, f"2 \n1 5 3 {port}9000 2.25\n6 2 3 {port}70 2.5\n{PROSE}")
    assert [start_s for start_s, _ in listed] == [2.25, 2.5]
    assert [transfer[1:4] for _, transfer in listed] == [(1, 5, 9000), (6, 2, 70)]
    assert remarks == []


def test_a_flow_that_lacks_a_field_is_not_taken_for_conweaves(tmp_path):
    with pytest.raises(InputError, match="line 3: expected flow 2 of 2"):
        flows(tmp_path, "2\n1 5 3 100 9000 2\n6 2 3 100 70\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n1 5 3 100 9 2\n1 6 3 100 9 2\n1 7 3 100 9 2" + PROSE, "counts 1 flow, but 3 are listed"),
        ("2\n1 5 3 100 9 2\n1 6 1 100 9 2", "2 priorities, which are ignored"),
        ("Nodes 8\nConnections 2\n1->2 start 0 size 9 prio 1\n1->3 start 0 size 9", "2 priorities"),
        ("Nodes 8\nConnections 2\n1->2 id 1 msg start 0 size 9\n1->2 id 1 msg 2 start 0 size 9", "connections: 'msg'"),
        ("start_s,src,dst,bytes,unit\n0,1,2,9,MB", "Ignored 1 column: 'unit'"),
        ("start_s,src,dst,bytes\n0,1,2,9\n# 0,1,3,9", "Left out 1 row"),
    ],
)
def test_what_is_ignored_in_a_flow_file_gets_a_remark(tmp_path, text, expected):
    _, (remark,) = flows(tmp_path, text)
    assert expected in remark


def matrix(start):
    return f"Nodes 8\nConnections 2\n1->0 id 1 start 0 size 9\n2->0 id 2 start {start} size 9\n"


@pytest.mark.parametrize(
    ("start", "start_s", "remarked"),
    [(0, 0, False), (40, 40e-6, True), (50_000, 50e-9, True), (3 * 10**6, 3e-6, False)],
)
def test_the_unit_of_a_matrix_follows_from_its_latest_start(tmp_path, start, start_s, remarked):
    listed, remarks = flows(tmp_path, matrix(start))
    assert listed[-1][0] == start_s
    assert any("microseconds" in remark for remark in remarks) == remarked


@pytest.mark.parametrize(("unit", "start_s"), [("ps", 40e-12), ("us", 40e-6)])
def test_a_stated_unit_is_used_with_no_remark(tmp_path, unit, start_s):
    settings = validate(Flows, {"type": "flows", "file": saved(tmp_path, matrix(40)), "time_unit": unit})
    with collected_remarks() as remarks:
        (case,) = settings.cases(Cluster(), 1).values()
    assert case.workload.starts[-1][0] == start_s
    assert remarks == []


def test_a_unit_for_a_file_in_seconds_is_refused(tmp_path):
    with pytest.raises(InputError, match="remove time_unit"):
        flows(tmp_path, "1\n1 5 3 100 9 2", time_unit="us")


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n300 40.5\n9000 100\n",
        "100\t0\n300\t0.4\n1e6\t1\n",
        "100,0\n300,0.4\n9000,1\n",
        "size,cdf\n100,0.1\n9000,1\n",
        "6 1 0\n13 1 0.2\n900 1 1\n",
        "520.5\n100 0.5\n941 1.0\n",
    ],
)
def test_a_size_distribution_is_called_one(tmp_path, text):
    assert zcube.inspect(saved(tmp_path, text))["kind"] == "sizes"
    with pytest.raises(InputError, match="flow-size distribution"):
        flows(tmp_path, text)
