import pytest

from zcube.testbed.emulation import machine
from zcube.testbed.errors import MachineError
from zcube.testbed.fabrics import build_fabric


def test_a_missing_program_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "search_path", lambda: str(tmp_path))
    with pytest.raises(MachineError, match=r"ovs-vswitchd.*apt-get install .*openvswitch-switch"):
        machine.check_programs(machine.OVS_PROGRAMS)


def test_more_connections_than_fit_in_memory_are_refused():
    with pytest.raises(MachineError, match=r"needs about .* MB of memory .* free some$"):
        machine.check_room(build_fabric("zcube"), connections=10**8, busy_at_once=10**8)
