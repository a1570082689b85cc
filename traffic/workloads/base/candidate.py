"""What a scheduler is shown. `zcube` exports the class, so attributes may be added but never changed."""

from dataclasses import dataclass, field
from random import Random

from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.workload import WorkloadNetwork


@dataclass(slots=True)
class Candidate:
    """The argument of a scheduler: a decode GPU with room for a request's KV cache, and the GPU that would send it."""

    src: int
    """The number of the sending GPU."""
    dst: int
    """The number of the GPU that could receive the cache."""
    caches_held: int
    """The number of caches that `dst` has reserved room for."""
    caches_incoming: int
    """The number of those caches that have not yet arrived."""
    random: Random
    """A random number generator that is seeded for this request."""
    _network: WorkloadNetwork = field(repr=False)

    @property
    def time_s(self) -> float:
        """The time since the start of the run, in seconds."""
        return self._network.now_s

    @property
    def crowding(self) -> float:
        """The load on a path's busiest link with this transfer added, as a mean over the paths.

        It is 1 if nothing would slow the transfer, and is never below 1.
        """
        return self._network.crowding(self.src, self.dst)

    @property
    def paths(self) -> list[PathOption]:
        """The paths from `src` to `dst` that the fabric's policy may use at this moment."""
        return self._network.paths(self.src, self.dst)

    @property
    def same_leaf(self) -> bool:
        """Whether the two GPUs are connected to the same switch."""
        fabric = self._network.fabric
        leaves = {fabric.far_nodes[port] for port in fabric.ports_of[self.src]}
        return any(fabric.far_nodes[port] in leaves for port in fabric.ports_of[self.dst])

    @property
    def same_rail(self) -> bool:
        """Whether the two GPUs have the same rank in their servers."""
        return (self.src - self.dst) % self._network.fabric.gpus_per_server == 0
