"""The fixture `zcube_network`.

pytest loads this file in every project that shares an environment with the testbed, so it imports the rest of the
testbed only when the fixture is used.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from zcube.live.network import Network


@pytest.fixture
def zcube_network() -> Iterator[Callable[..., "Network"]]:
    """Starts networks as `zcube.Network` does, and closes them after the test.

    The test is skipped if this machine allows no emulation.
    """
    from zcube.live.network import Network
    from zcube.testbed.emulation.machine import check_privileges
    from zcube.testbed.errors import MachineError

    try:
        check_privileges()
    except MachineError as error:
        pytest.skip(str(error))
    with ExitStack() as stack:

        def start(spec: str | None = None, **options: Any) -> Network:
            return stack.enter_context(Network(spec, **options))

        yield start
