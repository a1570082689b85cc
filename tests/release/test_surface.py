"""No command, flag, function or parameter of a release may go or change its default. New ones must be optional."""

import json
from pathlib import Path

import pytest

from tests.release.surface import command_surface, python_surface

RELEASED = {
    f"{file.stem} {name}": (name, parameters)
    for file in sorted(Path(__file__).parent.glob("surface-*.json"))
    for name, parameters in json.loads(file.read_text()).items()
}


@pytest.fixture(scope="module")
def surface():
    return python_surface() | command_surface()


@pytest.mark.parametrize(("name", "released"), RELEASED.values(), ids=RELEASED)
def test_what_was_released_can_still_be_called_in_the_same_way(surface, name, released):
    now = {key: surface[name].get(key) for key in released}
    made_optional = {key: "required" for key, value in now.items() if value and released[key] == "required"}
    assert now | made_optional == released
    if name not in ("PathOption", "RoutingRequest"):  # users only read these two, so they may gain fields
        assert [key for key, default in surface[name].items() if default == "required" and key not in released] == []
