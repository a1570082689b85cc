"""Reads a user's own IP addresses for the NIC ports of a live fabric."""

from dataclasses import replace
from ipaddress import AddressValueError, IPv4Address, IPv4Network
from pathlib import Path

from zcube.testbed.errors import InputError, located
from zcube.testbed.io.csvfile import read_rows
from zcube.testbed.io.textfile import open_lines
from zcube.testbed.model.fabric import Fabric, parse_gpu

_COLUMNS = {"gpu": ("gpu", "device", "host"), "port": ("port", "nic_port"), "address": ("address", "ip", "ip_address")}
_THIS_NETWORK = IPv4Network("0.0.0.0/8")


def with_addresses(fabric: Fabric, file: Path) -> Fabric:
    """The fabric, with the address that the file gives to each port of each GPU."""
    if fabric.hosts:
        raise InputError("a file of addresses needs a spec; in a Mininet topology, give each host its `ip`")
    ports = range(len(fabric.ports_of[0]))
    owners: dict[str, tuple[int, int]] = {}
    addresses: dict[tuple[int, int], str] = {}
    with open_lines(file) as lines:
        for row in read_rows(lines, _COLUMNS):
            with located(f"line {row.line}"):
                gpu, port = parse_gpu(row.cells["gpu"], fabric.gpus), int(row.number("port", whole=True))
                address = _unicast(row.cells["address"])
                if port not in ports:
                    raise InputError(f"g{gpu} has no port {port}; its last port is {ports[-1]}")
                if addresses.setdefault((gpu, port), address) != address:
                    raise InputError(f"port {port} of g{gpu} already has the address {addresses[gpu, port]}")
                if owners.setdefault(address, (gpu, port)) != (gpu, port):
                    raise InputError(f"{address} already belongs to g{owners[address][0]}")
        for gpu in range(fabric.gpus):
            for port in ports:
                if (gpu, port) not in addresses:
                    raise InputError(f"port {port} of g{gpu} has no address; add a row for it")
    by_gpu = tuple(tuple(addresses[gpu, port] for port in ports) for gpu in range(fabric.gpus))
    return replace(fabric, nic_addresses=by_gpu)


def _unicast(text: str) -> str:
    try:
        address = IPv4Address(text)
    except AddressValueError:
        raise InputError(f"{text!r:.40} is not an address; write it like 172.16.0.1, with no prefix length") from None
    if address.is_multicast or address.is_loopback or address.is_reserved or address in _THIS_NETWORK:
        raise InputError(f"{address} cannot be the address of a NIC; choose a unicast address, such as 172.16.0.1")
    return str(address)
