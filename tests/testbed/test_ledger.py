from socket import inet_aton

import pytest

from zcube.controllers.compiler import compile_rules, rules_without
from zcube.controllers.policies.registry import make_policy
from zcube.testbed.emulation.addresses import address
from zcube.testbed.emulation.pfc.exits import Exits
from zcube.testbed.emulation.pfc.ledger import Ledger
from zcube.testbed.emulation.pfc.limits import FixedLimits
from zcube.testbed.fabrics import build_fabric
from zcube.testbed.model.fabric import cable_of, peer
from zcube.testbed.model.routing import Rule
from zcube.testbed.model.transport import Thresholds

FABRIC = build_fabric("zcube,gpus=4,per_switch=2")
LINK = {FABRIC.link_name(port): port for port in range(len(FABRIC.ports))}
SENDER, EXIT = LINK["g0 → leaf1"], LINK["leaf1 → leaf2"]
PLANNED = compile_rules(make_policy(FABRIC).paths)


def head(number):
    return bytes(18) + number.to_bytes(2, "big") + bytes(10) + inet_aton(address(1, 1)) + bytes(26)


@pytest.fixture
def ledger():
    return Ledger(FABRIC, FixedLimits(Thresholds(xoff=30_000, xon=10_000)), Exits(FABRIC, PLANNED.rules))


def fill(ledger, sender, first=0):
    for number in range(first, first + 3):
        ledger.arrive(peer(sender), head(number), 10_000, 1.0)


def test_an_account_fills_at_xoff_and_stays_full_down_to_xon(ledger):
    states = []
    for number in range(3):
        ledger.arrive(peer(SENDER), head(number), 10_000, 1.0)
        states.append(ledger.accounts[SENDER].full)
    for number in range(3):
        ledger.leave(EXIT, head(number), 3.0)
        states.append(ledger.accounts[SENDER].full)
    assert states == [False, False, True, True, False, False]
    assert ledger.accounts[SENDER].peak_bytes == 30_000
    assert ledger.accounts[SENDER].waits_s == {EXIT: 4.0}


def test_ingress_ports_that_share_a_queue_have_accounts_of_their_own(ledger):
    fill(ledger, SENDER)
    ledger.arrive(peer(LINK["g2 → leaf1"]), head(9), 10_000, 1.0)
    assert ledger.crossed == {SENDER}


def test_frames_are_written_off_only_when_no_queue_of_their_switch_can_hold_them(ledger):
    fill(ledger, SENDER)
    ledger.write_off(set(range(len(FABRIC.ports))) - {EXIT}, 9.0)
    assert ledger.accounts[SENDER].held_bytes == 30_000
    ledger.write_off([EXIT], 9.0)
    assert ledger.accounts[SENDER].held_bytes == 0
    assert not ledger.accounts[SENDER].full


def test_frames_for_a_dead_port_are_freed_at_once_and_so_are_those_that_follow(ledger):
    fill(ledger, SENDER)
    ledger.reroute(Exits(FABRIC, rules_without(FABRIC, PLANNED, frozenset({cable_of(EXIT)}))), 1.0)
    fill(ledger, SENDER, first=3)
    assert ledger.accounts[SENDER].held_bytes == 0
    assert not ledger.accounts[SENDER].full


def test_a_deadlock_is_a_whole_cycle_that_has_stood_still(ledger):
    cycle = [LINK[f"leaf{a} → leaf{b}"] for a, b in ((1, 2), (2, 3), (3, 4), (4, 1))]
    rules = {FABRIC.ports[port].node: [Rule(1, None, None, FABRIC.ports[port].number)] for port in cycle}
    ledger.reroute(Exits(FABRIC, rules), 0.0)
    for port in [*cycle[:3], peer(cycle[0])]:
        fill(ledger, port)
    assert ledger.deadlock(still_since_s=5.0) == []
    fill(ledger, cycle[3], first=3)
    assert ledger.deadlock(still_since_s=0.5) == []
    assert set(ledger.deadlock(still_since_s=5.0)) == set(cycle)


def test_the_rules_are_searched_once_for_each_switch_and_address(monkeypatch):
    exits, leaf, destination = Exits(FABRIC, PLANNED.rules), FABRIC.ports[EXIT].node, inet_aton(address(1, 1))
    assert exits.of(leaf, destination) == EXIT
    assert exits.of(FABRIC.far_node(EXIT), destination) == LINK["leaf2 → g1"]
    monkeypatch.setattr(exits, "_search_rules", lambda *_: pytest.fail("the rules were searched again"))
    assert exits.of(leaf, destination) == EXIT
