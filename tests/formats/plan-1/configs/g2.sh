#!/bin/sh
# g2: a packet leaves by the port that its source address belongs to. Safe to repeat.
set -e

# to leaf1 port 2
ip link set dev g2p0 up
ip address replace 10.0.0.3/31 dev g2p0
echo 2 >/proc/sys/net/ipv4/conf/g2p0/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.2 dev g2p0 src 10.0.0.3 table 1000
ip route replace 10.0.0.0/8 via 10.0.0.2 dev g2p0 src 10.0.0.3 metric 1000
ip rule delete priority 1000 2>/dev/null || true
ip rule add priority 1000 from 10.0.0.3 table 1000

# to leaf4 port 1
ip link set dev g2p1 up
ip address replace 10.0.0.13/31 dev g2p1
echo 2 >/proc/sys/net/ipv4/conf/g2p1/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.12 dev g2p1 src 10.0.0.13 table 1001
ip route replace 10.0.0.0/8 via 10.0.0.12 dev g2p1 src 10.0.0.13 metric 1001
ip rule delete priority 1001 2>/dev/null || true
ip rule add priority 1001 from 10.0.0.13 table 1001
