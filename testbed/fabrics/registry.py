"""The topologies by name, and the decorator that adds one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from zcube.testbed.errors import InputError, suggest
from zcube.testbed.fabrics.builder import Topology
from zcube.testbed.fabrics.shape import SearchSpace, Shape
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.plugins.functions import AnyFunction, Function
from zcube.testbed.plugins.registry import Registry
from zcube.testbed.plugins.signature import arguments, settings_class

T = TypeVar("T", bound=AnyFunction)

SHAPES = Registry[type[Shape]]("topology")


def topology(name: str, *, search: Mapping[str, Sequence[object]] | None = None) -> Callable[[T], T]:
    """Return a decorator that adds a function as the topology `name`.

    The function adds switches and links to its first argument, a `zcube.Topology`. Its other parameters become the
    topology's settings. `search` maps a setting to the values that `zcube search` may try: `{"groups": [2, 4, 8]}`.
    """
    name = SHAPES.checked_name(name)

    def register(decorated: T) -> T:
        SHAPES.register(name, decorated, partial(_shape_class, search or {}), search=search)
        return decorated

    return register


class FunctionShape(Shape):
    """A topology that a function wires."""

    _function: ClassVar[Function]
    _search: ClassVar[SearchSpace]

    def search_space(self) -> SearchSpace:
        """A setting's default comes first, so that the default design is always tried."""
        fields = type(self).model_fields
        return {
            key: values if fields[key].is_required() else [None, *(one for one in values if one != fields[key].default)]
            for key, values in self._search.items()
        }

    def _build(self) -> Fabric:
        net, wire = Topology(self.gpus, self.gpus_per_server, self.nic, self.switch), self._function.load()
        with self._function.guard(f"the topology {self.type}"):
            wire(net, **arguments(wire, self))
        return replace(net._finish(), kind=self.type)


def _shape_class(search: SearchSpace, decorated: AnyFunction, function: Function) -> type[Shape]:
    if isinstance(decorated, type) and issubclass(decorated, Shape):
        return decorated
    shape = settings_class(FunctionShape, decorated)
    own_settings = [key for key in shape.model_fields if key not in Shape.model_fields]
    for key, values in search.items():
        if key.lower() not in own_settings:
            raise InputError(f"search names '{key}', which is not a parameter; {suggest(key, own_settings)}")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"search needs a list of values for {key}, like [2, 4, 8]")
    shape._function, shape._search = function, {key.lower(): values for key, values in search.items()}
    return shape
