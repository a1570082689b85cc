"""The fixture `zcube_network`. pytest finds it wherever this package is installed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from zcube.live.network import Network
from zcube.testbed.errors import MachineError


@pytest.fixture
def zcube_network() -> Iterator[Callable[..., Network]]:
    """Starts networks as `zcube.Network` does, and closes them after the test. Without root the test is skipped."""
    from zcube.testbed.emulation.machine import check_privileges

    try:
        check_privileges()
    except MachineError as error:
        pytest.skip(str(error))
    with ExitStack() as stack:

        def start(spec: str, **options: Any) -> Network:
            return stack.enter_context(Network(spec, **options))

        yield start
