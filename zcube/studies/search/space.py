"""The designs that a search may try: each topology's settings, as far as they can be built from the switch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from zcube.controllers.policies.registry import make_policy
from zcube.planning.design.layout import lay_out
from zcube.planning.design.plan import Plan
from zcube.planning.design.prices import Prices, speed_name
from zcube.planning.design.site import Site
from zcube.planning.design.speeds import standard_cables
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import SHAPES
from zcube.testbed.fabrics.shape import Cluster, SearchSpace
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.settings import validate
from zcube.testbed.model.fabric import Fabric

T = TypeVar("T")
Choices = Mapping[str, object]  # a topology's `type`, and those of its settings that are not at their defaults


@dataclass(frozen=True, eq=False)
class Design:
    settings: Choices  # with the switch
    spec: str
    fabric: Fabric
    usd: float


def search_space(name: str, cluster: Cluster, switch_bps: float) -> SearchSpace | None:
    return SHAPES[name].model_construct(None, type=name, switch=switch_bps, **dict(cluster)).search_space()


class Space:
    """A point of it is a list of numbers from 0 to 1: one for the topology, and one for each name of a setting."""

    def __init__(
        self,
        topologies: Sequence[str],
        cluster: Cluster,
        switch_bps: float,
        prices: Prices,
        site: Site,
        policies: Sequence[str],
    ) -> None:
        """A design must take each of `policies`."""
        self.values = {name: search_space(name, cluster, switch_bps) or {} for name in topologies}
        self.keys = list(dict.fromkeys(key for values in self.values.values() for key in values))
        self.refusals: dict[str, str] = {}  # by topology: why its first design that was refused cannot be built
        self._prices, self._site, self._policies = prices, site, policies
        self._cluster = {
            "gpus": cluster.gpus,
            "gpus_per_server": cluster.gpus_per_server,
            "nic": speed_name(cluster.nic),
        }
        self._switch = speed_name(switch_bps)
        self._by_choices: dict[str, Design | None] = {}
        self._by_wiring: dict[object, Design] = {}

    def design(self, point: Sequence[float]) -> Design | None:
        """None if it cannot be built or priced. Settings that give the same wiring give the same object."""
        name = _pick(list(self.values), point[0])
        picked = {key: _pick(values, point[1 + self.keys.index(key)]) for key, values in self.values[name].items()}
        choices = {"type": name} | {key: value for key, value in picked.items() if value is not None}
        if (key := repr(choices)) not in self._by_choices:
            try:
                self._by_choices[key] = self._new_design(choices)
            except InputError as error:
                self._by_choices[key] = None
                self.refusals.setdefault(name, str(error))
        return self._by_choices[key]

    def _new_design(self, choices: Choices) -> Design:
        fabric = self._build(choices)
        if _wiring(fabric) not in self._by_wiring:
            if standard_cables(fastest_bps := max(port.rate_bps for port in fabric.ports))[0] > 1:
                # The models would treat the bundle as one cable, on which no queue pairs can collide.
                raise InputError(f"no single cable carries {speed_name(fastest_bps)}; use parallel cables")
            for policy in self._policies:
                make_policy(fabric, policy)
            usd = Plan(fabric, lay_out(fabric, self._site), self._prices).bill.usd()
            settings = {**self._fewest_settings(choices, fabric), "switch": self._switch}
            self._by_wiring[_wiring(fabric)] = Design(settings, self._spec(settings), fabric, usd)
        return self._by_wiring[_wiring(fabric)]

    def _build(self, choices: Choices) -> Fabric:
        with collected_remarks(pass_on=False):  # the user did not write these settings, so remarks would confuse
            return validate(SHAPES[str(choices["type"])], {**choices, **self._cluster, "switch": self._switch}).build()

    def _fewest_settings(self, choices: Choices, fabric: Fabric) -> Choices:
        """Leave out those that change nothing."""
        for key in list(choices)[1:]:
            fewer = {other: value for other, value in choices.items() if other != key}
            with suppress(InputError):
                choices = fewer if _wiring(self._build(fewer)) == _wiring(fabric) else choices
        return choices

    def _spec(self, settings: Choices) -> str:
        """As `zcube fabric` and `zcube plan` take it."""
        usual = {"gpus_per_server": Cluster().gpus_per_server, "nic": speed_name(Cluster().nic)}
        shown = {key: value for key, value in self._cluster.items() if value != usual.get(key)} | dict(settings)
        return ",".join([str(shown.pop("type")), *(f"{key}={value}" for key, value in shown.items())])


def _pick(values: Sequence[T], share: float) -> T:
    return values[min(len(values) - 1, int(share * len(values)))]


def _wiring(fabric: Fabric) -> object:
    return fabric.ports, fabric.routing
