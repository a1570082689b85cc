"""Lab 1: checks the student's formulas against the built-in fabrics, also at sizes that the handout does not show."""

from collections import Counter

from zcube.teaching.checks import Lab, call, require
from zcube.testbed.fabrics import build_fabric

_SIZES = ((16, 4), (32, 8), (12, 4), (18, 3), (256, 16))


def _leaf(number: object) -> str:
    return f"leaf{number}".removesuffix(".0")


def _gpu_ports() -> None:
    for n, k in _SIZES:
        fabric = build_fabric(f"zcube,gpus={n},per_switch={k}")
        for gpu in sorted({*range(min(n, 32)), n - 1}):
            given = call("wiring.py", "switches_of", gpu, n, k)
            require(
                isinstance(given, tuple | list) and len(given) == 2, f"switches_of gave {given!r:.40}, not two numbers"
            )
            for port, number in zip(fabric.ports_of[gpu], given, strict=True):
                rule = "take the odd switches in turn" if port % 4 == 0 else "share an even switch in groups of k"
                require(
                    fabric.names[fabric.far_node(port)] == _leaf(number),
                    f"with n={n} and k={k}, {fabric.port_name(port)} is not on leaf{number!r:.20}: GPUs {rule}",
                )


def _switch_links() -> None:
    for n, k in _SIZES:
        given = call("wiring.py", "switch_links", n, k)
        pairs = isinstance(given, list | tuple | set) and all(
            isinstance(p, list | tuple) and len(p) == 2 for p in given
        )
        require(pairs, f"switch_links gave {given!r:.40}, not a list of pairs")
        fabric = build_fabric(f"zcube,gpus={n},per_switch={k},cables=1")
        ends = ((fabric.ports[port].node, fabric.far_node(port)) for port in fabric.cabled_ports[2 * n :])
        expected = Counter(tuple(sorted(fabric.names[node] for node in pair)) for pair in ends)
        answered = Counter(tuple(sorted(map(_leaf, pair))) for pair in given)
        for wrong_pairs, fault in (
            (expected - answered, "are not linked"),
            (answered - expected, "have one link too many"),
        ):
            require(not wrong_pairs, f"with n={n} and k={k}, {' and '.join(min(wrong_pairs, default=())):.60} {fault}")


def _savings() -> None:
    for n, ports in ((32, 8), (128, 16), (1024, 64)):
        for kind in ("zcube", "roft"):
            expected = len(build_fabric(f"{kind},gpus={n},switch={400 * ports}G").switches)
            given = call("wiring.py", f"{kind}_switches", n, ports)
            require(
                given == expected,
                f"{kind}_switches({n}, {ports}) should not be {given!r:.20}: count the switch ports for each GPU",
            )


LAB = Lab(
    "wiring",
    "Wire a ZCube from its formula, and count what it saves",
    ("wiring.py",),
    {"GPU ports": _gpu_ports, "switch links": _switch_links, "savings": _savings},
)
