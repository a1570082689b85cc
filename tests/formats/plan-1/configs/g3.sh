#!/bin/sh
# g3: a packet leaves by the port that its source address belongs to. Safe to repeat.
set -e

# to leaf3 port 2
ip link set dev g3p0 up
ip address replace 10.0.0.11/31 dev g3p0
echo 2 >/proc/sys/net/ipv4/conf/g3p0/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.10 dev g3p0 src 10.0.0.11 table 1002
ip route replace 10.0.0.0/8 via 10.0.0.10 dev g3p0 src 10.0.0.11 metric 1002
ip rule delete priority 1002 2>/dev/null || true
ip rule add priority 1002 from 10.0.0.11 table 1002

# to leaf4 port 2
ip link set dev g3p1 up
ip address replace 10.0.0.15/31 dev g3p1
echo 2 >/proc/sys/net/ipv4/conf/g3p1/rp_filter
ip route replace 10.0.0.0/8 via 10.0.0.14 dev g3p1 src 10.0.0.15 table 1003
ip route replace 10.0.0.0/8 via 10.0.0.14 dev g3p1 src 10.0.0.15 metric 1003
ip rule delete priority 1003 2>/dev/null || true
ip rule add priority 1003 from 10.0.0.15 table 1003
