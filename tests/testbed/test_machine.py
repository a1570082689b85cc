import socket

import pytest

from zcube.testbed.emulation import machine, user_namespaces
from zcube.testbed.emulation.addresses import address, decode
from zcube.testbed.errors import MachineError
from zcube.testbed.fabrics import build_fabric


def test_a_missing_program_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "search_path", lambda: str(tmp_path))
    with pytest.raises(MachineError, match=r"ovs-vswitchd.*apt-get install .*openvswitch-switch"):
        machine.check_programs(machine.OVS_PROGRAMS)


@pytest.mark.parametrize(
    ("values", "asked"),
    [
        ({"kernel/apparmor_restrict_unprivileged_userns": 1}, "-w kernel.apparmor_restrict_unprivileged_userns=0`"),
        ({"kernel/unprivileged_userns_clone": 0}, "-w kernel.unprivileged_userns_clone=1`"),
        ({"kernel/apparmor_restrict_unprivileged_userns": 0}, "a container or a security policy"),
    ],
)
def test_the_setting_that_refuses_user_namespaces_is_named(tmp_path, values, asked):
    for key, value in ({"user/max_user_namespaces": 15_000} | values).items():
        (tmp_path / key).parent.mkdir(exist_ok=True)
        (tmp_path / key).write_text(f"{value}\n")
    assert asked in user_namespaces.remedy(tmp_path)


def test_the_last_of_4096_gpus_has_addresses_of_its_own():
    ends = [(gpu, nic_port, 5) for gpu in (0, 1, 4094, 4095) for nic_port in (0, 3, 4, 8)]
    assert [decode(socket.inet_aton(address(*end))) for end in ends] == ends


def test_more_connections_than_fit_in_memory_are_refused():
    with pytest.raises(MachineError, match=r"needs about .* MB of memory .* free some$"):
        machine.check_room(build_fabric("zcube"), connections=10**8, busy_at_once=10**8)
