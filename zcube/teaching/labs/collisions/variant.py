"""Each student has their own fabric, their own leaves and receiver to congest, and their own reserved ports."""

from dataclasses import dataclass
from random import Random

RAILS = 8


@dataclass(frozen=True)
class Variant:
    servers: int = 4
    size_gb: int | None = None  # None leaves a choice to the student
    from_leaf: int | None = None
    to_leaf: int | None = None
    receiver: int | None = None
    slowdown: int = 3
    reserved: tuple[str, ...] = ()

    @property
    def gpus(self) -> int:
        return RAILS * self.servers

    @property
    def spec(self) -> str:
        return f"roft,gpus={self.gpus},per_leaf={self.servers}"

    @property
    def bursts(self) -> dict[str, object]:
        pattern = {"type": "kv-burst", "senders": "all", "arrivals": "synchronised", "lengths": 10000, "load": 0.1}
        return {**pattern, "requests": 10 * self.gpus, "queue_pairs": 1}

    def gpus_on(self, leaf: int) -> list[int]:
        return list(range(leaf - 1, self.gpus, RAILS))


SHARED = Variant()


def variant(random: Random) -> Variant:
    servers = random.choice([4, 6, 8])
    from_leaf, to_leaf = random.sample(range(1, RAILS + 1), 2)
    uplinks = range(servers + 1, 2 * servers + 1)
    return Variant(
        servers=servers,
        size_gb=random.randrange(2, 41),
        from_leaf=from_leaf,
        to_leaf=to_leaf,
        receiver=random.randrange(RAILS * servers),
        slowdown=random.randrange(3, 8),
        reserved=tuple(f"leaf{leaf}-eth{random.choice(uplinks)}" for leaf in range(1, RAILS + 1)),
    )
