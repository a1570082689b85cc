#!/bin/sh
# g1: a packet leaves by the port that its source address belongs to. Safe to repeat.
set -e

# to leaf3 port 1
ip link set dev g1p0 up
ip address replace 10.0.0.9/31 dev g1p0
echo 2 >/proc/sys/net/ipv4/conf/g1p0/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.8 dev g1p0 src 10.0.0.9 table 1002
ip route replace 10.0.0.0/8 via 10.0.0.8 dev g1p0 src 10.0.0.9 metric 1002
ip rule delete priority 1002 2>/dev/null || true
ip rule add priority 1002 from 10.0.0.9 table 1002

# to leaf2 port 2
ip link set dev g1p1 up
ip address replace 10.0.0.7/31 dev g1p1
echo 2 >/proc/sys/net/ipv4/conf/g1p1/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.6 dev g1p1 src 10.0.0.7 table 1003
ip route replace 10.0.0.0/8 via 10.0.0.6 dev g1p1 src 10.0.0.7 metric 1003
ip rule delete priority 1003 2>/dev/null || true
ip rule add priority 1003 from 10.0.0.7 table 1003
