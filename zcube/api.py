"""The commands as functions. Each returns what its command prints with `--json`.

They import what they need when called, so that `import zcube` and `zcube --help` stay quick.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from controllers.choices.views import PathOption, RoutingRequest
from testbed.errors import InputError

_Policy = str | Callable[[RoutingRequest], PathOption | Iterable[PathOption]]


def fabric(spec: str) -> dict[str, Any]:
    """The size and shape of a fabric such as `zcube,gpus=32,per_switch=8`."""
    from controllers.policies import DEFAULT_POLICIES
    from testbed.distances import distances
    from testbed.fabrics import build_fabric

    built = build_fabric(spec)
    cables = Counter((built.tier(port) == "nic", built.ports[port].rate_bps) for port in range(0, len(built.ports), 2))
    groups = Counter(
        (built.role(node), len(built.ports_of[node]), built.capacity_bps(node)) for node in built.switch_nodes
    )
    return {
        "type": built.kind,
        "policy": DEFAULT_POLICIES[built.kind],
        "gpus": built.gpus,
        "gpus_per_server": built.gpus_per_server,
        "nic_bps": built.nic_bps,
        "switches": len(built.switches),
        "links": built.links,
        **distances(built)._asdict(),
        "switch_groups": [
            {"role": role, "count": count, "ports": ports, "capacity_bps": capacity_bps}
            for (role, ports, capacity_bps), count in groups.items()
        ],
        "link_groups": [
            {"between": "gpu-switch" if to_gpu else "switch-switch", "count": count, "rate_bps": rate_bps}
            for (to_gpu, rate_bps), count in cables.items()
        ],
    }


def route(
    spec: str, src: int | str, dst: int | str, *, policy: str | None = None, down: Sequence[str] = ()
) -> dict[str, Any]:
    """A policy's paths between two GPUs, with the switches, ports and links in `down` out of service.

    There are none if the GPUs are cut off from each other, or share a server and use NVLink.
    """
    from controllers.policies import make_policy
    from testbed.events import cables_named
    from testbed.fabric import parse_gpu, peer
    from testbed.fabrics import build_fabric

    built = build_fabric(spec)
    source, destination = parse_gpu(src, built.gpus), parse_gpu(dst, built.gpus)
    if source == destination:
        raise InputError(f"g{source} is both ends of the route; give two different GPUs")
    names = [down] if isinstance(down, str) else down
    router = make_policy(built, policy).without(frozenset().union(*(cables_named(built, name) for name in names)))
    nvlink = built.same_server(source, destination)
    routes = [] if nvlink else router.candidates(source, destination)

    def link(port: int) -> dict[str, Any]:
        near, far = built.ports[port], built.ports[peer(port)]
        return {
            "from": built.names[near.node],
            "from_port": near.number,
            "to": built.names[far.node],
            "to_port": far.number,
            "rate_bps": near.rate_bps,
        }

    return {
        "src": built.names[source],
        "dst": built.names[destination],
        "policy": router.name,
        "nvlink": nvlink,
        "paths": [path.nodes(built) for path in routes],
        "links": [[link(port) for port in path.ports] for path in routes],
    }


def run(
    scenario: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    engine: str | None = None,
    fabrics: Sequence[str] = (),
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
    policy: _Policy | Mapping[str, _Policy] | None = None,
) -> dict[str, Any]:
    """Run a scenario file or a built-in scenario, write its results to `out`, and return the summary.

    `settings` holds what `--set` would: `{"workload.load": 0.8}`. `policy` is a name or a function, for
    every fabric, or a mapping from labels to those.
    """
    from scenarios.loader import load_scenario
    from scenarios.overrides import with_policies
    from scenarios.progress import Progress
    from scenarios.runner import run_scenario

    labels = [fabrics] if isinstance(fabrics, str) else fabrics
    loaded = load_scenario(os.fspath(scenario), settings, engine=engine, seed=seed, labels=labels)
    for_all, by_label = (None, policy) if isinstance(policy, Mapping) else (policy, {})
    loaded, functions = with_policies(loaded, for_all, by_label)
    return run_scenario(loaded, Path(out), overwrite, Progress(), functions).summary
