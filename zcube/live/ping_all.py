"""The shell's `pingall`, which prints what Mininet's prints.

Mininet's own knows one address of each host, and waits ten seconds for each lost answer, one after another.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from zcube.live.live_fabric import LiveFabric

_AT_ONCE = 16


def ping_all(live: LiveFabric, names: Sequence[str], timeout_s: float) -> None:
    sent = received = 0
    print("*** Ping: testing ping reachability")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for source in names:
            others = [name for name in names if name != source]
            answered = list(pool.map(partial(live.ping, source, timeout_s=timeout_s), others))
            print(source, "->", *(name if ok else "X" for name, ok in zip(others, answered, strict=True)), flush=True)
            sent, received = sent + len(others), received + sum(answered)
    print(f"*** Results: {100 * (sent - received) // sent}% dropped ({received}/{sent} received)")
