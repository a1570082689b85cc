"""Each student has their own wiring rule, and their own rule for buying switches."""

import itertools
import math
from collections import deque
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Order:
    """The order in which a group's switches are used."""

    start: int = 0
    downwards: bool = False

    def of(self, switches: list[int]) -> list[int]:
        ring = deque(switches)
        ring.rotate(-self.start)
        return [ring.popleft(), *(reversed(ring) if self.downwards else ring)]


@dataclass(frozen=True)
class Variant:
    first_number: int = 1
    alternating: bool = True  # otherwise all of group A is numbered before group B
    port_in_a: int = 0
    order_in_a: Order = Order()
    order_in_b: Order = Order()
    first_in_block: int = 0  # the GPU with which the first block begins
    reserved_ports: int = 0
    switches_per_spare: int | None = None
    example_gpu: int = 6
    sizes: tuple[tuple[int, int], ...] = ((16, 4), (32, 8), (12, 4), (18, 3), (256, 16))
    clusters: tuple[tuple[int, int], ...] = ((32, 8), (128, 16), (1024, 64))  # GPUs, and the ports of a switch

    def groups(self, n: int, k: int) -> tuple[list[int], list[int]]:
        numbers = list(range(self.first_number, self.first_number + 2 * n // k))
        return (numbers[::2], numbers[1::2]) if self.alternating else (numbers[: n // k], numbers[n // k :])

    def switches(self, n: int, k: int) -> list[tuple[int, ...]]:
        """For each GPU, the switch on each of its ports."""
        group_a, group_b = self.groups(n, k)
        in_b = deque(switch for switch in self.order_in_b.of(group_b) for _ in range(k))
        in_b.rotate(self.first_in_block)
        pairs = zip(itertools.cycle(self.order_in_a.of(group_a)), in_b)
        return [pair[::-1] if self.port_in_a else pair for pair in pairs]

    def links(self, n: int, k: int) -> list[tuple[int, int]]:
        return list(itertools.product(*self.groups(n, k)))

    def to_buy(self, kind: str, n: int, ports: int) -> int:
        facing_gpus = (ports - self.reserved_ports) // 2
        in_use = leaves = math.ceil(n / facing_gpus)
        if kind == "roft":
            in_use += math.ceil(leaves * facing_gpus / (ports - self.reserved_ports))
        return in_use + (math.ceil(in_use / self.switches_per_spare) if self.switches_per_spare else 0)


SHARED = Variant()


def variant(random: Random) -> Variant:
    reserved = random.randrange(2, 15, 2)
    return Variant(
        first_number=random.randrange(2, 90),
        alternating=random.random() < 0.5,
        port_in_a=random.randrange(2),
        order_in_a=Order(random.randrange(3), random.random() < 0.5),
        order_in_b=Order(random.randrange(3), random.random() < 0.5),
        first_in_block=random.randrange(6),
        reserved_ports=reserved,
        switches_per_spare=random.randrange(4, 21),
        example_gpu=random.randrange(5, 16),
        sizes=(*SHARED.sizes[:4], ((k := random.randrange(6, 13)) * random.randrange(5, 10), k)),
        clusters=tuple(((ports - reserved) * random.randrange(4, ports // 4), ports) for ports in (32, 64, 128)),
    )
