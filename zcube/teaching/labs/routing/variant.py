"""Each student has their own wiring rule, port numbers and addresses."""

from dataclasses import dataclass
from random import Random

_SHARED_SPEC = "zcube,gpus=12,per_switch=4,gpus_per_server=4"

Plug = tuple[int, int]  # a GPU, and a port of its NIC


@dataclass(frozen=True)
class Variant:
    own: bool = False  # whether the fabric comes from files
    n: int = 12
    k: int = 4
    odd_port: int = 0  # the NIC port that goes to an odd switch
    odd_shift: int = 0
    even_shift: int = 0
    gpus_first: bool = True  # whether a switch's lowest ports go to GPUs, or to other switches
    networks: tuple[str, str] = ("10.0.0", "10.64.0")  # by NIC port
    first_host: int = 1
    host_step: int = 1

    @property
    def m(self) -> int:
        return self.n // self.k

    @property
    def spec(self) -> str:
        return "custom,file=cables.csv,gpus_per_server=1" if self.own else _SHARED_SPEC

    @property
    def leaves(self) -> range:
        return range(1, 2 * self.m + 1)

    @property
    def plugs(self) -> list[Plug]:
        return [(gpu, port) for gpu in range(self.n) for port in (0, 1)]

    @property
    def example_gpu(self) -> int:
        """A GPU that shares no switch and no server with g0."""
        apart = [gpu for gpu in range(4, self.n) if all(self.leaf_of((gpu, p)) != self.leaf_of((0, p)) for p in (0, 1))]
        return apart[2]

    def address(self, plug: Plug) -> str:
        return f"{self.networks[plug[1]]}.{self.first_host + self.host_step * plug[0]}"

    def leaf_of(self, plug: Plug) -> int:
        gpu, port = plug
        if port == self.odd_port:
            return self.leaves[::2][(gpu + self.odd_shift) % self.m]
        return self.leaves[1::2][(gpu // self.k + self.even_shift) % self.m]

    def ports_of(self, leaf: int) -> dict[Plug | int, int]:
        """The leaf's port numbers, by what they are cabled to: a NIC port, or another leaf."""
        gpus: list[Plug | int] = [plug for plug in self.plugs if self.leaf_of(plug) == leaf]
        others: list[Plug | int] = [other for other in self.leaves if other % 2 != leaf % 2]
        return {end: number for number, end in enumerate(gpus + others if self.gpus_first else others + gpus, 1)}

    def table(self, leaf: int) -> dict[Plug, int]:
        """The port by which the leaf must send to each NIC port that its packets may be for."""
        ports = self.ports_of(leaf)
        return {plug: port for plug in self.plugs if (port := ports.get(plug) or ports.get(self.leaf_of(plug)))}


SHARED = Variant()


def variant(random: Random) -> Variant:
    second, third = random.sample(range(16, 32), 2), random.sample(range(1, 255), 2)
    return Variant(
        own=True,
        n=random.choice([9, 12]),
        k=3,  # at most m, or two GPUs would share both switches, and a fabric from a file would send through only one
        odd_port=random.randrange(2),
        odd_shift=random.randrange(3),
        even_shift=random.randrange(3),
        gpus_first=random.random() < 0.5,
        networks=(f"172.{second[0]}.{third[0]}", f"172.{second[1]}.{third[1]}"),
        first_host=random.randrange(2, 100),
        host_step=random.randrange(2, 11),
    )
