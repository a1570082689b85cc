"""Each test is a check. The message of an `assert` is the hint that the student sees."""

from collections.abc import Callable
from typing import Any

import pytest

import zcube


@pytest.mark.check("the time", points=40)
def test_time(variant: Any, submission: Any, credit: Callable[[float], None]) -> None:
    given = submission.number("time_ms")
    if given == pytest.approx(2 * variant["time_ms"], rel=0.02):
        credit(0.5)
        pytest.fail(f"You answered {given:g} ms, which is the time on one port. The transfer uses both ports.")
    assert given == pytest.approx(variant["time_ms"], rel=0.02), (
        f"You answered {given:g} ms, but that is not the time. Turn bytes into bits, and divide by the NIC's rate."
    )


@pytest.mark.check("the path", points=60)
def test_path(variant: Any, submission: Any, zcube_network: Callable[..., zcube.Network]) -> None:
    given = submission.answers("path")
    seen = zcube_network(variant["spec"]).trace(variant["src"], variant["dst"])[0]
    assert given == seen["path"], (
        f"You answered {' → '.join(given)}, but a real packet went another way. "
        "It leaves by the sender's port 0, and arrives at the receiver's port 1."
    )
