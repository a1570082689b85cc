"""Plug-ins that several tests share."""

from textwrap import dedent

from tests.helpers import ROOT

EXAMPLE = ROOT / "examples/dragonfly.py"
EXAMPLE_SCENARIO = ROOT / "examples/dragonfly.yaml"

# One of each kind, with a helper module and a data file.
EVERY_KIND = """
from pathlib import Path

import sizes

@zcube.topology("ring", search={"switches": [2, 4]})
def ring(net, switches=4, rate="400G"):
    names = [net.add_switch() for _ in range(switches)]
    for gpu in net.gpus:
        net.add_link(gpu, names[gpu * switches // len(net.gpus)])
    for a, b in zip(names, names[1:] + names[:1]):
        net.add_link(a, b, rate)

@zcube.policy("both-ways", extra_hops=2)
def both_ways(request):
    return {path: 1 / len(path.ports) ** 2 for path in request.paths}

@zcube.scheduler("highest")
def highest(candidate):
    return -candidate.dst

@zcube.workload("listed")
def listed(traffic, pairs: Path, factor=1):
    for line in pairs.read_text().split():
        src, dst = line.split(",")
        traffic.send(src, dst, factor * sizes.USUAL)
    traffic.record("lines", len(pairs.read_text().split()))
"""
EVERY_KIND_SCENARIO = """
engine: fluid
cluster: {gpus: 8, gpus_per_server: 2}
fabrics:
  ring: {type: ring, policy: both-ways, scheduler: highest}
  zcube: {type: zcube, per_switch: 4}
workloads:
  mine: {type: listed, pairs: pairs.txt}
  caches: {type: kv-burst, requests: 4, lengths: 3000}
"""


def plugin(folder, text, name="mine.py"):
    (folder / name).write_text("import zcube\n" + dedent(text).lstrip("\n"))
    return folder / name


def every_kind(folder):
    """Returns a scenario's file, and the plug-in that it needs."""
    folder.mkdir(exist_ok=True)
    (folder / "sizes.py").write_text("USUAL = 300_000_000\n")
    (folder / "pairs.txt").write_text("0,2\n1,5\n6,3\n")
    (folder / "scenario.yaml").write_text(EVERY_KIND_SCENARIO)
    return folder / "scenario.yaml", plugin(folder, EVERY_KIND)
