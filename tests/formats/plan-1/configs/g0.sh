#!/bin/sh
# g0: a packet leaves by the port that its source address belongs to. Safe to repeat.
set -e

# to leaf1 port 1
ip link set dev g0p0 up
ip address replace 10.0.0.1/31 dev g0p0
echo 2 >/proc/sys/net/ipv4/conf/g0p0/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.0 dev g0p0 src 10.0.0.1 table 1000
ip route replace 10.0.0.0/8 via 10.0.0.0 dev g0p0 src 10.0.0.1 metric 1000
ip rule delete priority 1000 2>/dev/null || true
ip rule add priority 1000 from 10.0.0.1 table 1000

# to leaf2 port 1
ip link set dev g0p1 up
ip address replace 10.0.0.5/31 dev g0p1
echo 2 >/proc/sys/net/ipv4/conf/g0p1/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.4 dev g0p1 src 10.0.0.5 table 1001
ip route replace 10.0.0.0/8 via 10.0.0.4 dev g0p1 src 10.0.0.5 metric 1001
ip rule delete priority 1001 2>/dev/null || true
ip rule add priority 1001 from 10.0.0.5 table 1001
