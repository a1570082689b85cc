"""Checks the student's formulas, also at sizes that the handout does not show."""

from collections import Counter

import pytest

from zcube.teaching.checking.submission import Submission
from zcube.teaching.labs.wiring.variant import SHARED, Variant

each_size = pytest.mark.parametrize("size", range(len(SHARED.sizes)))


@pytest.mark.check("GPU ports", points=50)
@each_size
def test_gpu_ports(variant: Variant, submission: Submission, size: int) -> None:
    (n, k), switches_of = variant.sizes[size], submission.function("wiring.py", "switches_of")
    for gpu, expected in enumerate(variant.switches(n, k)):
        given = switches_of(gpu, n, k)
        call = f"Your switches_of({gpu}, {n}, {k}) returned {given!r:.40}"
        assert _is_pair(given), f"{call}, but it must return two numbers. End it with `return first, second`."
        is_reversed = list(map(_number, given)) == list(map(str, expected[::-1]))
        assert not is_reversed, f"{call}, but the order is wrong. Return the switch of port 0 first."
        for port, (number, right) in enumerate(zip(given, expected, strict=True)):
            group, how = ("A", "in turn") if port == variant.port_in_a else ("B", "in blocks of k")
            assert _number(number) == str(right), (
                f"{call}, but the switch of port {port} is wrong. That port goes to group {group}, whose switches the "
                f"GPUs take {how}. List that group for n = {n}, and follow the rule by hand as far as g{gpu}."
            )


@pytest.mark.check("switch links", points=20)
@each_size
def test_switch_links(variant: Variant, submission: Submission, size: int) -> None:
    n, k = variant.sizes[size]
    given = submission.function("wiring.py", "switch_links")(n, k)
    call = f"Your switch_links({n}, {k})"
    are_pairs = isinstance(given, list | tuple | set) and all(map(_is_pair, given))
    assert are_pairs, f"{call} returned {given!r:.40}, but it must return a list of pairs, like [(1, 2), (1, 4)]."
    answered, expected = (
        Counter(tuple(sorted(map(_number, pair))) for pair in x) for x in (given, variant.links(n, k))
    )
    advice = "Link each switch of group A to each switch of group B, once."
    for a, b in answered - expected:
        fault = "more than once" if expected[a, b] else "although they are not one from each group"
        pytest.fail(f"{call} links the switches {a:.20} and {b:.20}, {fault}. {advice}")
    assert answered == expected, f"{call} returned {len(given)} links, which is too few. {advice}"


@pytest.mark.check("savings", points=30)
@pytest.mark.parametrize("kind", ["zcube", "roft"])
def test_savings(variant: Variant, submission: Submission, kind: str) -> None:
    for n, ports in variant.clusters:
        given = submission.function("wiring.py", f"{kind}_switches")(n, ports)
        steps = "Find how many GPUs one leaf serves" + (
            ", and then how many spines take the uplinks" * (kind == "roft")
        )
        spares = " Remember the reserved ports and the spare switches." if variant.reserved_ports else ""
        expected = variant.to_buy(kind, n, ports)
        assert not (variant.switches_per_spare and given == expected - 1), (
            f"Your {kind}_switches({n}, {ports}) returned {given}, which is too few. Did you round the spares up?"
        )
        assert given == expected, (
            f"Your {kind}_switches({n}, {ports}) returned {given!r:.20}, which is not the number of switches. "
            f"{steps}.{spares}"
        )


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _number(value: object) -> str:
    return str(value).removesuffix(".0")
