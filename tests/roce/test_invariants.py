"""What must hold for any traffic, packet by packet and with the shortcut."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.roce.runs import PROFILES, run, times_s
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.model.shared_buffer import plan_buffers
from zcube.testbed.roce import method

FABRICS = (
    "zcube,per_switch=4",
    "roft,per_leaf=4",
    "roft,per_leaf=2,nic_ports=2",
    "roft,per_leaf=4,policy=spray",
    "roft,per_leaf=4,nic_ports=2,policy=adaptive",
    "roft,per_leaf=4,oversubscription=4",
    "full-mesh,dims=4x2",
)
# Most transfers go to two GPUs, so that queues build.
TRANSFERS = st.lists(
    st.tuples(st.integers(0, 100), st.integers(0, 7), st.sampled_from([0, 0, 0, 5, 5, 3]), st.integers(1, 4_000_000)),
    min_size=1,
    max_size=10,
).map(lambda rows: [f"{us}e-6,g{src if src != dst else 7},g{dst},{size}" for us, src, dst, size in rows])
CONTROLS = st.sampled_from(["dcqcn", "none", "window"])


def run_either_way(rows, fabric, stepped, **options):
    with mock.patch.object(method, "LONG_TRANSFER_STEPS", 0):
        return run(rows, fabric, queue_pairs=2, roce__shortcut_above=0 if stepped else 10**9, **options)


@settings(max_examples=120)
@given(TRANSFERS, st.sampled_from(FABRICS), st.sampled_from(PROFILES), CONTROLS, st.booleans())
def test_with_pfc_every_byte_arrives_and_no_port_exceeds_its_rate(rows, fabric, profile, control, stepped):
    result = run_either_way(
        rows, fabric, stepped, roce__profile=profile, roce__buffer="4MB", congestion_control=control
    )
    fabric, counters = result.job.fabric, result.counters
    assert bool(result.roce.step_s) == stepped
    assert None not in times_s(result)
    assert counters.drops.sum() == 0
    assert not any(outcome.retransmissions for outcome in result.outcomes)

    nodes = np.array([port.node for port in fabric.ports])
    sent, received = np.bincount(nodes, counters.payload_bytes), np.bincount(fabric.far_nodes, counters.payload_bytes)
    expected = np.zeros(fabric.gpus)
    for outcome in result.outcomes:
        expected[outcome.transfer.dst] += outcome.transfer.size_bytes
    # Each queue pair rounds its share up to a byte, and the shortcut counts a short packet's header as a full one's.
    slack = sum(len(outcome.legs) for outcome in result.outcomes) * (82 if stepped else 1)
    assert received[: fabric.gpus] == pytest.approx(expected, abs=slack)
    assert sent[fabric.gpus :] == pytest.approx(received[fabric.gpus :], abs=len(nodes) if stepped else 0)

    rounding_s = 2 * (result.roce.step_s or 0)
    end_s = max(outcome.start_s + outcome.completion_s for outcome in result.outcomes) + rounding_s
    assert (8 * counters.payload_bytes <= end_s * np.array([port.rate_bps for port in fabric.ports])).all()
    for outcome in result.outcomes:
        assert outcome.completion_s + rounding_s >= 8 * outcome.transfer.size_bytes / fabric.nic_bps
    assert result.queues.queued_bytes.min() >= 0
    for switch in fabric.switch_nodes:
        assert result.queues.queued_bytes[:, nodes == switch].sum(axis=1).max() <= 4e6


@given(TRANSFERS, st.sampled_from(FABRICS), st.sampled_from(PROFILES), CONTROLS, st.booleans())
def test_without_pfc_every_lost_packet_is_sent_again(rows, fabric, profile, control, stepped):
    options = {"roce__profile": profile, "roce__buffer": "300kB", "roce__timeout_us": 100, "pfc": False}
    result = run_either_way(rows, fabric, stepped, congestion_control=control, **options)
    assert None not in times_s(result)
    assert not result.pauses
    assert not (result.roce.step_s and result.counters.drops.any())
    arrived = sum(
        result.counters.payload_bytes[port] for port, node in enumerate(result.job.fabric.far_nodes) if node < 8
    )
    assert arrived >= sum(outcome.transfer.size_bytes for outcome in result.outcomes) - 16


@pytest.mark.parametrize("profile", PROFILES)
def test_the_least_headroom_that_is_accepted_loses_nothing(profile):
    rows = [f"0,g{src},g{dst},3MB" for src in range(8) for dst in (0, 1) if src != dst]
    options = {"roce__profile": profile, "congestion_control": "none", "roce__buffer": "4MB"}
    with pytest.raises(ValueError, match=r"make it (\d+) or more") as refused:
        run(rows, roce__headroom=1000, **options)
    least = int(str(refused.value).split()[-3])
    result = run(rows, roce__headroom=least, **options)
    assert set(plan_buffers(result.job.fabric, resolve(result.job.transport.roce), True).headroom.values()) == {least}
    assert result.counters.drops.sum() == 0
    assert result.pauses


@given(TRANSFERS, st.sampled_from(FABRICS[:5]), st.integers(1, 150), st.booleans(), st.booleans())
def test_transfers_survive_a_switch_that_fails_and_returns(rows, fabric, down_us, stepped, pfc):
    events = [{"at_s": down_us * 1e-6, "down": "leaf1"}, {"at_s": 200e-6, "up": "leaf1"}]
    result = run_either_way(rows, fabric, stepped, roce__buffer="4MB", events=events, pfc=pfc, roce__timeout_us=100)
    assert None not in times_s(result)
    for outcome in result.outcomes:
        assert sum(leg.size_bytes for leg in outcome.legs) == pytest.approx(outcome.transfer.size_bytes)
