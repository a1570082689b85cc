"""Draws each student's own values. Delete this file to give every student the same lab."""

from random import Random
from typing import Any

import zcube

SPEC = "zcube,gpus=16,per_switch=4,gpus_per_server=4"


def variant(random: Random) -> dict[str, Any]:
    """Take every choice from `random`, so that a student gets the same values each time."""
    src, dst, size_mb = f"g{random.randrange(8)}", f"g{random.randrange(8, 16)}", random.randrange(100, 2000)
    return {
        "spec": SPEC,
        "src": src,
        "dst": dst,
        "size_mb": size_mb,
        "time_ms": size_mb * 8 / 400,
        "path": zcube.route(SPEC, src, dst)["paths"][0],
    }
