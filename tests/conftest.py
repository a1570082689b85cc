import os

import pytest
from hypothesis import settings

from tests.helpers import skip_outside_ci
from zcube.testbed.emulation import machine
from zcube.testbed.errors import MachineError

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("integration"):
        try:
            machine.check_privileges()
            machine.check_programs(machine.HOST_PROGRAMS | machine.OVS_PROGRAMS)
        except MachineError as error:
            skip_outside_ci(str(error))


@pytest.fixture(scope="session", autouse=True)
def private_calibration(tmp_path_factory):
    os.environ["ZCUBE_CACHE"] = str(tmp_path_factory.mktemp("calibration"))
