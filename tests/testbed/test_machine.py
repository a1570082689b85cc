import os

import pytest

from zcube.controllers.policies.registry import make_policy
from zcube.testbed.emulation import machine
from zcube.testbed.errors import MachineError
from zcube.testbed.fabrics import build_fabric


@pytest.mark.parametrize(
    ("engine", "gpus", "able"), [("ovs", 256, "linux"), ("ovs", 4096, "fluid"), ("linux", 4096, "fluid")]
)
def test_a_fabric_too_large_names_the_engine_that_can_do_it(engine, gpus, able):
    with pytest.raises(MachineError, match=f"use --engine {able}"):
        machine.check_engine(engine, make_policy(build_fabric(f"zcube,gpus={gpus}")))


def test_no_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(MachineError, match=r"needs root.*sudo"):
        machine.check_engine("ovs", make_policy(build_fabric("zcube")))


def test_a_missing_program_is_named_with_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "search_path", lambda: str(tmp_path))
    with pytest.raises(MachineError, match=r"ovs-vswitchd.*apt-get install .*openvswitch-switch"):
        machine.check_programs("ovs")


def test_more_connections_than_the_machine_has_room_for():
    with pytest.raises(MachineError, match=r"needs about .* MB of memory .* --engine fluid"):
        machine.check_room(build_fabric("zcube"), connections=10**8)
