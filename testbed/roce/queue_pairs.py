"""Sets up the records of new queue pairs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from zcube.testbed.compiling import Records, compiled
from zcube.testbed.roce import control
from zcube.testbed.roce.basics import draw, sending_time
from zcube.testbed.roce.state import NONE, State


class QueuePair(NamedTuple):
    """What a queue pair is to send. All of its paths begin at the same NIC port."""

    paths: Sequence[Sequence[int]]
    size_bytes: float
    fixed_bps: float = 0.0  # of a background stream

    def hops(self) -> tuple[Sequence[int], Sequence[int]]:
        """Its paths as a tree, level by level: each hop's port, and the place of the hop before it."""
        if len(self.paths) == 1:
            return self.paths[0], (NONE, *range(len(self.paths[0]) - 1))
        prefixes = {tuple(path[:length]) for path in self.paths for length in range(1, len(path) + 1)}
        places = {prefix: place for place, prefix in enumerate(sorted(prefixes, key=lambda hops: (len(hops), hops)))}
        return [prefix[-1] for prefix in places], [places.get(prefix[:-1], NONE) for prefix in places]


@compiled
def install(state: State, pairs: Records, trees: Records, loads: Records, line_rates: Records) -> None:
    """Fill in records that have been given their hops' places.

    `trees` has a row of port and parent for each hop, and `loads` a row of size and fixed rate for each queue pair.
    """
    shared, row = state.globals[0], 0
    for number in range(len(pairs)):
        pair = state.pairs[pairs[number]]
        branches = _plant(state, pair.first_hop, trees[row : row + pair.hops])
        row += pair.hops
        packet, fixed_bps = shared.mtu + shared.header, loads[number, 1]
        line_bps = line_rates[state.hops[pair.first_hop].port]
        control.begin(state.rates[pairs[number]], fixed_bps * packet / shared.mtu if fixed_bps else line_bps)

        pair.size, pair.fixed_rate = loads[number, 0], fixed_bps > 0
        pair.sent = pair.acked = pair.delivered = pair.retransmissions = 0.0
        pair.started_at = pair.send_at = pair.heard_at = pair.acked_at = pair.cnp_at = shared.now
        pair.unacked, pair.over, pair.nak_sent = 0, False, False
        pair.go_back_n = not (shared.pfc or branches or pair.fixed_rate)

        # The last hop in the tree is the end of a longest path.
        hop, links, payload_time, wire_time = pair.first_hop + pair.hops - 1, 0, 0.0, 0
        while hop != NONE:
            port = state.ports[state.hops[hop].port]
            payload_time += shared.mtu * port.ps_per_byte
            wire_time += sending_time(shared, packet, shared.mtu, port.ps_per_byte)
            wire_time += sending_time(shared, shared.ack_size, 0.0, port.ps_per_byte)
            hop, links = state.hops[hop].parent, links + 1
        pair.round_trip = 2 * links * shared.pause_delay + wire_time
        pair.window = math.inf
        if shared.window_bdp and not pair.fixed_rate:
            pair.window = shared.window_bdp * line_bps / 8e12 * (2 * links * shared.pause_delay + payload_time)
        if shared.step and not pair.fixed_rate:  # the shortcut counts bytes on the wire, and a round trip in steps
            pair.size += shared.header * math.ceil(pair.size / shared.mtu)
            pair.window *= packet / shared.mtu * links * shared.step / pair.round_trip


@compiled
def _plant(state: State, first: int, tree: Records) -> bool:
    """Returns whether the tree branches."""
    branches = False
    for place in range(len(tree)):
        hop = state.hops[first + place]
        hop.port, hop.parent, hop.children, hop.turn = tree[place, 0], NONE, 0, 0
        state.arrived[first + place] = 0.0
        if place:
            hop.parent = first + tree[place, 1]
            parent = state.hops[hop.parent]
            parent.children += 1
            if parent.children == 1:
                parent.child = first + place
            else:  # queue pairs must not all start on the same way
                branches, parent.turn = True, int(draw(state.globals[0]) * parent.children)
    return branches
