"""Checks the student's controller app by sending real packets through its rules."""

import itertools
import re
from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

import pytest

from zcube import Network
from zcube.teaching.checking.submission import Submission
from zcube.teaching.labs.routing.variant import Variant


@pytest.fixture(scope="module")
def network(variant: Variant, submission: Submission, starter: Path) -> Iterator[Network]:
    """One network serves all the checks. `zcube_network` would start one for each, which takes three times as long."""
    spec = variant.spec.replace("cables.csv", str(starter / "cables.csv"))
    addresses = starter / "addresses.csv" if variant.own else None
    with Network(spec, controller=submission.path("app.py"), addresses=addresses) as started:
        yield started


@pytest.mark.check("rules", points=15)
def test_rules(variant: Variant, network: Network) -> None:
    for switch in network.switches:
        rules = network.rules(switch)
        assert len(rules) <= 3 * variant.n, (
            f"Your app gave {switch} {len(rules)} rules, but the limit is {3 * variant.n}. "
            "Match only the destination address, and not the source."
        )
        for rule in rules:
            assert not re.search("FLOOD|ALL|NORMAL", rule["action"]), (
                f"Your app's rule for '{rule['match']}' on {switch} floods, and in this fabric a flooded packet loops. "
                "Send the packet out of one port."
            )
        forwarding = [rule["match"] for rule in rules if "out of" in rule["action"]]
        assert forwarding, f"Your app gave {switch} no rule that sends to a port. Call `forward` for every switch."
        assert any(_can_match(variant, match) for match in forwarding), (
            f"Your app's rules on {switch} match addresses such as '{forwarding[0]}', which no GPU has. "
            "Use the addresses in the handout."
        )


@pytest.mark.check("paths", points=65)
def test_paths(variant: Variant, network: Network, credit: Callable[[float], None]) -> None:
    credit(_share_of_rules_between_switches(variant, network))
    for src, dst in itertools.permutations(network.gpus, 2):
        for seen in network.trace(src, dst):
            ending = " and on, in a loop" if seen["looped"] else "" if seen["delivered"] else ", and was lost there"
            copies = " Copies of it went elsewhere too." if seen["copied"] else ""
            pairs = zip(seen["path"], seen["planned"], strict=False)
            last = [node for node, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)][-1]
            advice = f"Look at `rules {last}` in the shell, and find" if last in network.switches else "Check"
            assert seen["as_planned"], (
                f"With your app, a packet from {src} to {seen['address']}, which is {dst}, went "
                f"{' → '.join(seen['path'][:6])}{ending}.{copies} It should go {' → '.join(seen['planned'])}. "
                f"{advice} the rule for that address."
            )


@pytest.mark.check("a transfer", points=20)
def test_a_transfer(variant: Variant, network: Network) -> None:
    far = f"g{variant.example_gpu}"
    both_ways = all(seen["delivered"] for pair in (("g0", far), (far, "g0")) for seen in network.trace(*pair))
    arrived = both_ways and network.burst([("g0", far)], "200kB")[0]["time_s"]
    assert arrived, (
        f"With your app, a transfer from g0 to {far} does not arrive. TCP needs both paths to work in both directions. "
        f"Try `trace g0 {far}` and `trace {far} g0` in the shell."
    )


def _can_match(variant: Variant, match: str) -> bool:
    """`Network.rules` shows an address as a number only if it is not exactly one GPU's."""
    if not variant.own or not (found := re.search(r"nw_dst=([\d./]+)", match)):
        return True
    try:
        return any(IPv4Address(variant.address(plug)) in IPv4Network(found[1]) for plug in variant.plugs)
    except ValueError:  # the mask is not a prefix
        return True


def _share_of_rules_between_switches(variant: Variant, network: Network) -> float:
    """For partial credit. Each lost packet costs two seconds of waiting, so the rules are read in place of tracing."""
    right = []
    for leaf in variant.leaves:
        actions = {rule["match"].removesuffix(" in lane 0"): rule["action"] for rule in network.rules(f"leaf{leaf}")}
        right += [
            f"out of port {port}," in actions.get(f"to g{gpu} port {nic_port}", "")
            for (gpu, nic_port), port in variant.table(leaf).items()
            if variant.leaf_of((gpu, nic_port)) != leaf
        ]
    return sum(right) / len(right)
