"""What it costs, in each scheduler's eyes, to send a cache from one GPU to another. Zero cannot be bettered."""

from collections.abc import Callable
from typing import Literal

from testbed.workload import Network

SchedulerName = Literal["random", "path-aware", "rail-aware"]
Cost = Callable[[Network, int, int, int], float]  # of a sender, a receiver, and the transfers on their way to it


def _blind(network: Network, src: int, dst: int, incoming: int) -> float:
    return 0


def _path_aware(network: Network, src: int, dst: int, incoming: int) -> float:
    """Where paths are fixed, it is known beforehand which links a transfer would meet others on."""
    return network.crowding(src, dst) - 1


def _rail_aware(network: Network, src: int, dst: int, incoming: int) -> float:
    """Under ECMP paths are not known. Prefer an idle NIC, then the sender's own leaf, then its rail."""
    fabric = network.fabric
    near, far = ({fabric.far_node(port) for port in fabric.ports_of[gpu]} for gpu in (src, dst))
    same_rail = (src - dst) % fabric.gpus_per_server == 0
    return 3 * incoming + (0 if near & far else 1 if same_rail else 2)


COSTS: dict[SchedulerName, Cost] = {"random": _blind, "path-aware": _path_aware, "rail-aware": _rail_aware}
