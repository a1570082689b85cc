"""What is being sent over each port at this moment, for policies and schedulers that look before they choose."""

from collections.abc import Iterable

from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.outcome import Leg
from zcube.testbed.model.path_option import PathOption
from zcube.testbed.model.routing import Route


class Load:
    """Demands are whole bits per second, so a port that has emptied is at exactly zero.

    Most policies never look. So the `running` legs are counted at the first look, and only from then on, when
    `watched` is true, must the owner `add` each leg that starts or ends.
    """

    def __init__(self, fabric: Fabric, running: Iterable[Leg] = ()) -> None:
        self.rates_bps = [port.rate_bps for port in fabric.ports]
        self.watched = False
        self._fabric = fabric
        self._running = running
        self._offered_bps = [0] * len(fabric.ports)

    def add(self, route: Route, demand_bps: int) -> None:
        for port in route.ports:
            self._offered_bps[port] += demand_bps

    def share(self, port: int, extra_bps: float = 0) -> float:
        """The traffic offered to a port, plus `extra_bps`, as a fraction of the port's rate."""
        if not self.watched:
            self.watched = True
            for leg in self._running:
                self.add(leg.route, leg.demand_bps)
        return (self._offered_bps[port] + extra_bps) / self.rates_bps[port]

    def path_option(self, route: Route, longer: bool) -> PathOption:
        """A route with its present loads, as users' code is shown it."""
        return PathOption(
            nodes=tuple(route.nodes(self._fabric)),
            ports=tuple(map(self._fabric.port_name, route.ports)),
            loads=tuple(map(self.share, route.ports)),
            rates_bps=tuple(self.rates_bps[port] for port in route.ports),
            longer=longer,
        )
