"""The port by which a switch's rules send a frame on."""

from zcube.testbed.emulation.addresses import decode
from zcube.testbed.model.fabric import Fabric
from zcube.testbed.model.routing import DROP, Rules


class Exits:
    def __init__(self, fabric: Fabric, rules: Rules) -> None:
        self._fabric = fabric
        self._out_ports: dict[tuple[int | None, ...], int] = {
            (switch, *rule[:3]): rule.out_port for switch, table in rules.items() for rule in table
        }
        self._cache: dict[tuple[int, bytes], int | None] = {}

    def of(self, switch: int, destination: bytes) -> int | None:
        """The port that a frame for this address leaves the switch by, or None if the frame is dropped."""
        key = switch, destination
        if key not in self._cache:
            self._cache[key] = self._search_rules(switch, destination)
        return self._cache[key]

    def _search_rules(self, switch: int, destination: bytes) -> int | None:
        gpu, nic_port, lane = decode(destination)
        narrowest_first = (
            (gpu, nic_port, lane),
            (gpu, nic_port, None),
            (gpu, None, lane),
            (gpu, None, None),
            (None, None, lane),
        )
        for match in narrowest_first:
            if (number := self._out_ports.get((switch, *match))) is not None:
                return None if number == DROP else self._fabric.ports_of[switch][number - 1]
        return None
