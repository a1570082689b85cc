"""Follows a datagram through routers, using the ICMP errors that they send when its time to live runs out."""

import select
import socket

_IP_RECVERR = 11
_PORT = 33434  # the port that traceroute uses, on which nothing listens
_TIME_EXCEEDED, _PORT_UNREACHABLE = (11, 0), (3, 3)
_MAX_HOPS = 16


def traceroute(source: str, destination: str, timeout_s: float = 2.0) -> tuple[list[str], bool]:
    """Traces a path from the current network namespace.

    Returns the address at which the datagram entered each device, and whether it reached the destination.
    """
    hops: list[str] = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
        poller = select.poll()
        poller.register(probe, select.POLLERR)
        try:
            probe.bind((source, 0))
            for ttl in range(1, _MAX_HOPS + 1):
                probe.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, ttl)
                probe.sendto(b"?", (destination, _PORT))
                if not poller.poll(1000 * timeout_s):
                    break
                error = probe.recvmsg(1, 256, socket.MSG_ERRQUEUE)[1][0][2]  # a sock_extended_err, then its sender
                if (kind := (error[5], error[6])) not in (_TIME_EXCEEDED, _PORT_UNREACHABLE):
                    break
                hops.append(socket.inet_ntoa(error[20:24]))
                if kind == _PORT_UNREACHABLE:
                    return hops, True
        except OSError:
            pass  # no such address, or no route
    return hops, False
