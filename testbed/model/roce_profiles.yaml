# Each profile lists all of its values, grouped by their source. A group with no source is assumed.
# docs/roce.md says what each key means.

connectx:
  - source: NVIDIA's DOCA documentation, "DCQCN CC Parameters" (the defaults of ConnectX NICs)
    values:
      g: 0.0048828125              # dce_tcp_g is 1019, and g is 1 - 1019/1024
      initial_alpha: 0.9990234375  # initial_alpha_value, 1023/1024
      alpha_timer_us: 1            # dce_tcp_rtt
      decrease_timer_us: 4         # rate_reduce_monitor_period
      increase_timer_us: 300       # rpg_time_reset
      byte_counter: 2097088        # rpg_byte_reset, 32767 units of 64 bytes
      fast_recovery_steps: 1       # rpg_threshold
      rai: 5Mbps                   # rpg_ai_rate
      rhai: 50Mbps                 # rpg_hai_rate
      rmin: 1Mbps                  # rpg_min_rate
      clamp_target: false          # clamp_tgt_rate
      cnp_interval_us: 4           # min_time_between_cnps
      cnp_on_ack: false
  - source: NVIDIA's Cumulus Linux documentation (the default ECN profile)
    values: {kmin: 150000, kmax: 1500000, pmax: 1, ecn_scales: false}
  - source: RoCEv2's largest MTU and its headers, with Ethernet's preamble and gap
    values: {mtu: 4096, header: 82, ack_size: 86}
  - values:
      link_delay_us: 0.5
      switch_delay_us: 0.6
      whole_ns: false
      ack_every: 8
      window_bdp: 0
      pacing_credit: true
      paused_nic_acks: false
      timeout_us: 4194             # 4.096 µs × 2^10
      buffer: 160MB
      reserve: 4096
      headroom: 0
      pool_share: 0.125
      resume_gap: 8356             # two packets

paper:
  - source: Zhu et al., "Congestion Control for Large-Scale RDMA Deployments" (SIGCOMM 2015), as others quote it
    values:
      kmin: 5000
      kmax: 200000
      pmax: 0.01
      ecn_scales: false
      g: 0.00390625
      initial_alpha: 1
      increase_timer_us: 55
      byte_counter: 10MB
      decrease_timer_us: 0
      cnp_on_ack: false
  - source: the example configuration of its authors' simulator (bobzhuyb/ns3-rdma)
    values:
      mtu: 1000
      cnp_interval_us: 50
      alpha_timer_us: 55
      fast_recovery_steps: 5
      rai: 40Mbps
      rhai: 200Mbps
      clamp_target: true
  - source: RoCEv2's headers, with Ethernet's preamble and gap
    values: {header: 82, ack_size: 86}
  - values:
      link_delay_us: 1
      switch_delay_us: 0
      whole_ns: false
      ack_every: 8
      window_bdp: 0
      pacing_credit: true
      paused_nic_acks: false
      timeout_us: 4194
      rmin: 1Mbps
      buffer: 12MB
      reserve: 1082
      headroom: 0
      pool_share: 1
      resume_gap: 2164

hpcc:
  - source: the ns-3 simulator of Li et al., "HPCC" (SIGCOMM 2019), with its DCQCN settings for 400 Gb/s
    values:
      <<: &ns3
        header: 48
        ack_size: 60
        link_delay_us: 1
        switch_delay_us: 0
        whole_ns: true
        ack_every: 1
        pacing_credit: false
        buffer: 32MiB
        reserve: 4096
        headroom: 0
        pool_share: 0.125
        resume_gap: 3072
        pmax: 0.2
        ecn_scales: true
        cnp_interval_us: 0
        cnp_on_ack: true
        g: 0.00390625
        initial_alpha: 1
        alpha_timer_us: 1
        decrease_timer_us: 4
        byte_counter: 0
        fast_recovery_steps: 1
        clamp_target: false
      mtu: 4096
      kmin: 1600000
      kmax: 6400000
      increase_timer_us: 300
      rai: 80Mbps
      rhai: 800Mbps
      rmin: 1000Mbps
      window_bdp: 0
      paused_nic_acks: true
  - values: {timeout_us: 4194}

simai:
  - source: the same simulator, with settings after those of SimAI (Wang et al., NSDI 2025)
    values:
      <<: *ns3
      mtu: 9000
      kmin: 800000
      kmax: 3200000
      increase_timer_us: 900
      rai: 50Mbps
      rhai: 100Mbps
      rmin: 100Mbps
      window_bdp: 1
      paused_nic_acks: false
  - values: {timeout_us: 4194}
