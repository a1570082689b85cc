"""The rows of transfers.csv."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from zcube.analysis.measurement import Measurement
from zcube.results.rows import TransferRow
from zcube.testbed.fluid.flows import Flows
from zcube.testbed.model.fabric import Fabric, peer
from zcube.testbed.model.memo import Memo
from zcube.testbed.model.outcome import Outcome

_BATCH = 1024  # transfers


class TransferRows:
    """Makes the rows as they are read, since a million of them would take more memory than the run itself."""

    def __init__(self, measurement: Measurement) -> None:
        self._measurement = measurement
        self._route_names = _RouteNames(measurement.fabric)
        self._rounded = Memo[float, float](lambda time_s: round(time_s, 12) + 0.0)
        self._victims = {victim.outcome for victim in measurement.victims} if measurement.backpressure else None

    def __iter__(self) -> Iterator[TransferRow]:
        outcomes = sorted(self._measurement.run.outcomes, key=attrgetter("transfer.id"))
        for first in range(0, len(outcomes), _BATCH):
            columns = self._columns(outcomes[first : first + _BATCH])
            yield from map(TransferRow._make, zip(*(columns[name] for name in TransferRow._fields), strict=True))

    def _columns(self, outcomes: list[Outcome]) -> dict[str, Sequence[object]]:
        names, ideal_by_id, victims = self._measurement.fabric.names, self._measurement.ideal_s, self._victims
        ids, senders, receivers, sizes_bytes, _ = zip(*(outcome.transfer for outcome in outcomes), strict=True)
        completion_s, ideal_s = [outcome.completion_s for outcome in outcomes], [ideal_by_id[key] for key in ids]
        paths, ports = self._route_names.of(outcomes)
        return {
            "id": ids,
            "src": [names[gpu] for gpu in senders],
            "dst": [names[gpu] for gpu in receivers],
            "bytes": sizes_bytes,
            "start_s": [outcome.start_s for outcome in outcomes],
            "completion_s": completion_s,
            "ideal_s": ideal_s,
            "avoidable_s": [
                None if taken_s is None else self._rounded[taken_s - least_s]
                for taken_s, least_s in zip(completion_s, ideal_s, strict=True)
            ],
            "case": [self._measurement.job.case] * len(outcomes),
            "via": ["fabric" if outcome.over_fabric else "nvlink" for outcome in outcomes],
            "retransmissions": [outcome.retransmissions for outcome in outcomes],
            "paths": paths,
            "ports": ports,
            "waited_s": [outcome.waited_s for outcome in outcomes],
            "interruptions": [outcome.interruptions for outcome in outcomes],
            "cut_off": [1 if outcome.cut_off else 0 for outcome in outcomes],
            "victim": [None if victims is None else int(outcome in victims) for outcome in outcomes],
            "alone_s": [self._measurement.alone_s[key] for key in ids],
            "workload": [outcome.workload for outcome in outcomes],
        }


class _RouteNames:
    """Writes transfers' routes as the nodes that they cross, and as the ports that they leave by.

    Each port has a text for the middle of a route, one for the end of a route, and one for the end of a transfer's
    last route. Many transfers' texts are joined at once, a line for each.
    """

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        nodes = np.array([fabric.names[port.node] for port in fabric.ports], object)
        ports = np.array(list(map(fabric.port_name, range(len(fabric.ports)))), object)
        last_nodes = nodes + ">" + nodes[list(map(peer, range(len(nodes))))]
        self._node_texts = np.stack([nodes + ">", last_nodes + " ", last_nodes + "\n"])
        self._port_texts = np.stack([ports + ">", ports + " ", ports + "\n"])

    def of(self, outcomes: Sequence[Outcome]) -> tuple[list[str], list[str]]:
        leg_counts = np.array([len(outcome.legs) for outcome in outcomes])
        hops, ports, _ = Flows.of([leg.ports for outcome in outcomes for leg in outcome.legs], [])
        places, route_ends = np.zeros(len(ports), int), hops.cumsum() - 1
        places[route_ends] = 1
        places[route_ends[leg_counts.cumsum()[leg_counts > 0] - 1]] = 2

        def lines(texts: NDArray[np.object_]) -> list[str]:
            written = iter("".join(texts[places, ports].tolist()).split("\n"))
            return [next(written) if outcome.legs else "" for outcome in outcomes]

        if self._fabric.switchless:  # a GPU and its router are shown as one node
            paths = [" ".join(">".join(route.nodes(self._fabric)) for route in sent.routes) for sent in outcomes]
            return paths, lines(self._port_texts)
        return lines(self._node_texts), lines(self._port_texts)
