"""What a plug-in's topology is written with. `zcube` exports the class, so methods may be added but never changed."""

import operator
from collections import Counter
from dataclasses import replace

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import MAX_CABLES
from zcube.testbed.formats.assembly import assemble
from zcube.testbed.formats.listing import GPU_NAME, Cable, End
from zcube.testbed.io.remarks import collected_remarks, remark
from zcube.testbed.io.units import format_rate, parse_rate
from zcube.testbed.model.distances import MAX_SWITCHES
from zcube.testbed.model.fabric import Fabric, parse_gpu

_SLOWEST_NUMBER_BPS = 1e6  # a smaller bare number was surely meant in Mb/s or Gb/s


class Topology:
    """The first argument of a topology's function, which adds switches and links to it.

    The GPUs exist already. Every GPU must get the same number of cables.
    """

    def __init__(self, gpus: int, gpus_per_server: int, nic_bps: float, switch_bps: float | None) -> None:
        self.gpus = range(gpus)
        """The numbers of the GPUs, as a `range`, server by server."""
        self.gpus_per_server = gpus_per_server
        """The number of GPUs in a server."""
        self.nic_bps = nic_bps
        """The rate of a GPU's NIC, in bits per second."""
        self.switch_bps = switch_bps
        """The capacity of a switch in bits per second, or None if the setting `switch` is not given."""
        self._switches: dict[str, str] = {}  # by their names in lower case
        self._cables: list[Cable] = []
        self._ports: Counter[str] = Counter()  # in use, by node

    def add_switch(self, name: str | None = None) -> str:
        """Add a switch called `name`, and return the name. By default the names are s1, s2 and so on."""
        name = f"s{len(self._switches) + 1}" if name is None else str(name)
        if GPU_NAME.fullmatch(name) or name.lower() in self._switches:
            raise InputError(f"{name!r:.40} is the name of a GPU or of another switch")
        if len(self._switches) == MAX_SWITCHES:
            raise InputError(f"a topology has at most {MAX_SWITCHES:,} switches")
        self._switches[name.lower()] = name
        return name

    def add_link(self, a: int | str, b: int | str, rate: str | float | None = None, cables: int = 1) -> None:
        """Join the nodes `a` and `b` with a number of parallel `cables`. A node is a GPU's number or a switch's name.

        `rate` is the rate of each cable, as `"400G"` or in bits per second. By default a GPU's cables share the NIC's
        rate, and a cable between switches has the NIC's rate.
        """
        ends = self._node(a), self._node(b)
        if ends[0] == ends[1]:
            raise InputError(f"{ends[0]} cannot be linked to itself")
        if not 1 <= operator.index(cables) <= MAX_CABLES - len(self._cables):
            raise InputError(f"cables is {cables:,}; a link needs one, and a topology has at most {MAX_CABLES:,}")
        rate_bps = None if rate is None else _parse_link_rate(rate)
        for _ in range(cables):
            self._cables.append(Cable(self._next_port(ends[0]), self._next_port(ends[1]), rate_bps))

    addSwitch, addLink = add_switch, add_link  # as Mininet spells them

    def _node(self, node: int | str) -> str:
        if isinstance(node, str) and node.lower() in self._switches:
            return self._switches[node.lower()]
        if isinstance(node, str) and not GPU_NAME.fullmatch(node):
            raise InputError(f"there is no switch {node!r:.40}; add it first")
        return f"g{parse_gpu(node, len(self.gpus))}"

    def _next_port(self, node: str) -> End:
        self._ports[node] += 1
        return End(node, str(self._ports[node] - 1 if GPU_NAME.fullmatch(node) else self._ports[node]))

    def _finish(self) -> Fabric:
        nodes = (*(f"g{gpu}" for gpu in self.gpus), *self._switches.values())
        if unlinked := next((node for node in nodes if not self._ports[node]), None):
            raise InputError(f"{unlinked} has no link; every GPU and switch needs one")
        with collected_remarks(pass_on=False):  # they are about what a file leaves out
            fabric = assemble(self._cables, self.nic_bps, self.gpus_per_server)
        if abs(fabric.nic_bps / self.nic_bps - 1) > 1e-3:
            raise InputError(
                f"a GPU's links have {format_rate(fabric.nic_bps)} together, but nic is {format_rate(self.nic_bps)}; "
                "leave out their rates, or set nic"
            )
        if fabric.names == tuple(name.lower() for name in fabric.own_names):
            return replace(fabric, own_names=(), own_ports=(), users_wiring=True)
        remark(
            f"The switches are renamed {fabric.names[fabric.gpus]} and so on, to fit Linux's interface names. "
            "Names like s1 or leaf12 are kept: up to eight letters and digits, ending in a digit."
        )
        return fabric


def _parse_link_rate(rate: str | float) -> float:
    if isinstance(rate, str):
        return parse_rate(rate)
    if rate < _SLOWEST_NUMBER_BPS:
        raise InputError(f"a rate of {rate} counts bits per second; write one like '400G'")
    return parse_rate(f"{rate:.15e}bps")
