"""Lab 2: checks the student's controller app by sending real packets through its rules."""

import itertools
from functools import cache

from zcube.live.network import Network
from zcube.teaching.checks import Lab, Wrong, require
from zcube.testbed.errors import InputError

SPEC = "zcube,gpus=12,per_switch=4,gpus_per_server=4"


@cache
def _started() -> Network | str:
    """Starts the network once, and returns it or the reason why it failed. It stops when this process ends."""
    try:
        return Network(SPEC, controller="app.py")
    except InputError as error:
        return str(error)


def _network() -> Network:
    if isinstance(network := _started(), str):
        raise Wrong(network)
    return network


def _rules() -> None:
    network = _network()
    max_rules = 3 * len(network.gpus)
    for switch in network.switches:
        rules = network.rules(switch)
        require(any("out of" in rule["action"] for rule in rules), f"{switch} has no rule that sends to a port")
        require(
            len(rules) <= max_rules,
            f"{switch} has {len(rules)} rules, but the limit is {max_rules}: match only the destination",
        )
        for rule in rules:
            floods = any(word in rule["action"] for word in ("FLOOD", "ALL", "NORMAL"))
            require(
                not floods, f"{switch}'s rule for '{rule['match']}' floods, but this fabric has loops: use one port"
            )


def _paths() -> None:
    network = _network()
    for src, dst in itertools.permutations(network.gpus, 2):
        for seen in network.trace(src, dst):
            ending = " → … in a loop" if seen["looped"] else "" if seen["delivered"] else " → lost"
            if seen["copied"]:
                ending += " (with copies elsewhere)"
            actual, planned = " → ".join(seen["path"][:6]) + ending, " → ".join(seen["planned"])
            require(seen["as_planned"], f"{src} to {dst} ({seen['address']}) went {actual}, but should go {planned}")


def _transfer() -> None:
    network = _network()
    both_ways = all(seen["delivered"] for seen in (*network.trace("g0", "g7"), *network.trace("g7", "g0")))
    arrived = both_ways and network.burst([("g0", "g7")], "200kB")[0]["time_s"]
    require(arrived, "a transfer from g0 to g7 does not arrive: TCP needs both paths to work in both directions")


LAB = Lab(
    "routing",
    "Write ZCube's routing as an os-ken app",
    ("app.py",),
    {"rules": _rules, "paths": _paths, "a transfer": _transfer},
    needs_root=True,
)
