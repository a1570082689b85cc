"""The kinds of fabric, and the specs that name them: `zcube,gpus=32,per_switch=8`."""

import os
from pathlib import Path

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics import custom, fat_trees, switchless, zcube  # noqa: F401 (each registers its topologies)
from zcube.testbed.fabrics.registry import SHAPES as SHAPES
from zcube.testbed.fabrics.registry import topology as topology
from zcube.testbed.fabrics.shape import Shape
from zcube.testbed.model.fabric import Fabric


def spec_settings(spec: str) -> dict[str, str]:
    """A spec as the keys and values that a scenario file would give."""
    kind, *pairs = (part.strip() for part in spec.split(","))
    settings = {"type": kind}
    for pair in filter(None, pairs):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not value:
            raise InputError(f"'{pair}' is not key=value; a spec looks like zcube,gpus=32,per_switch=8")
        if key.lower() in map(str.lower, settings):
            raise InputError(f"'{key}' is given twice; keep one")
        settings[key] = value
    return settings


def files_in_spec(spec: str) -> list[Path]:
    """The existing files that a spec's values name."""
    values = (pair.partition("=")[2].strip() for pair in spec.split(","))
    return [Path(value) for value in values if os.path.isfile(value)]


def parse_spec(spec: str) -> Shape:
    return SHAPES.validate(spec_settings(spec), lambda shape: shape)


def build_fabric(spec: str) -> Fabric:
    with located(spec or "the spec"):
        return parse_spec(spec).build()
