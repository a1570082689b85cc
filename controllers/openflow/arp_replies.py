"""Answers ARP in the hosts' place. These fabrics have loops, so a request must not be flooded."""

import socket

from os_ken.lib.packet import arp, ethernet, packet
from os_ken.ofproto import ether

from zcube.testbed.emulation.addresses import decode, own_mac
from zcube.testbed.model.fabric import Fabric


def arp_reply(fabric: Fabric, frame: bytes) -> bytes | None:
    """The frame that answers a request for a GPU's address. None for any other frame."""
    request = packet.Packet(frame).get_protocol(arp.arp)
    if not request or request.opcode != arp.ARP_REQUEST or not request.dst_ip.startswith("10."):
        return None
    gpu, nic_port, _ = decode(socket.inet_aton(request.dst_ip))
    if not 0 <= gpu < fabric.gpus or nic_port >= len(fabric.ports_of[gpu]):
        return None
    mac = own_mac(fabric, gpu, nic_port)
    if mac == request.src_mac:  # a host is checking that nobody else has its address
        return None
    answer = arp.arp_ip(arp.ARP_REPLY, mac, request.dst_ip, request.src_mac, request.src_ip)
    reply = ethernet.ethernet(request.src_mac, mac, ether.ETH_TYPE_ARP) / answer
    reply.serialize()
    return bytes(reply.data)
