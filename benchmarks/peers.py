"""Runs a job's flows on HPCC's ns-3 and on htsim. Neither is part of this project; docs/roce-accuracy.md has more."""

import os
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from zcube.interchange import flow_writers
from zcube.interchange.queue_pairs import flows_of
from zcube.testbed.formats import ns3_writer
from zcube.testbed.model.job import Job
from zcube.testbed.model.roce_settings import resolve


class Ns3Result(NamedTuple):
    cpu_s: float
    mean_s: float


def run_ns3(program: str, job: Job) -> Ns3Result:
    """`program` is built from scratch/third.cc. The job's links must all have one rate."""
    flows, _ = flows_of(job)
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "topology": ns3_writer.write_hpcc(job.fabric),
            "flows": flow_writers.write_hpcc(flows, job)[0],
            "trace": "0\n",
            "config": _ns3_config(job, end_s=10 * max(flow.end_s for flow in flows)),
        }
        for name, text in files.items():
            Path(folder, name).write_text(text)
        cpu_s, _ = _run([program, "config"], folder)
        times_ns = [int(line.split()[6]) for line in Path(folder, "fct").read_text().splitlines()]
    if len(times_ns) != len(flows):
        raise RuntimeError(f"ns-3 finished {len(times_ns)} of {len(flows)} flows")
    return Ns3Result(cpu_s, fmean(times_ns) / 1e9)


def run_htsim(program: str, job: Job) -> float | None:
    """Returns the CPU time, or None if it crashed.

    `program` is htsim_roce, which builds a two-tier fat-tree and draws its own paths.
    """
    (flows, _), roce = flows_of(job), resolve(job.transport.roce)
    options = {
        "tm": "flows",
        "nodes": job.fabric.gpus,
        "tiers": 2,
        "linkspeed": round(job.fabric.nic_bps / 1e6),
        "mtu": roce.mtu,
        "hop_latency": roce.link_delay_us,
        "strat": "ecmp_host",
        "paths": 1,
        "q": 10_000,
        "end": round(1e7 * max(flow.end_s for flow in flows)),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flows").write_text(flow_writers.write_htsim(flows, job)[0])
        arguments = [word for key, value in options.items() for word in (f"-{key}", str(value))]
        try:
            cpu_s, output = _run([program, *arguments], folder)
        except subprocess.CalledProcessError as error:
            if error.returncode < 0:
                return None
            raise
    if (finished := output.count(" finished at ")) < len(flows):
        raise RuntimeError(f"htsim finished {finished} of {len(flows)} flows")
    return cpu_s


def _run(command: list[str], folder: str) -> tuple[float, str]:
    before = os.times()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, output


def _ns3_config(job: Job, end_s: float) -> str:
    roce, rate_bps = resolve(job.transport.roce), round(job.fabric.nic_bps)
    marks = job.transport.congestion_control == "dcqcn"
    kmin_kb, kmax_kb = (round(size / 1000) if marks else 1_000_000 for size in roce.ecn_thresholds(rate_bps))
    settings = {
        "TOPOLOGY_FILE": "topology",
        "FLOW_FILE": "flows",
        "TRACE_FILE": "trace",
        "TRACE_OUTPUT_FILE": "packets",
        "FCT_OUTPUT_FILE": "fct",
        "PFC_OUTPUT_FILE": "pfc",
        "QLEN_MON_FILE": "queues",
        "QLEN_MON_START": 10**15,
        "QLEN_MON_END": 10**15,
        "ENABLE_TRACE": 0,
        "SIMULATOR_STOP_TIME": end_s,
        "ENABLE_QCN": 1,
        "USE_DYNAMIC_PFC_THRESHOLD": 1,
        "CC_MODE": 1,
        "RATE_BOUND": 1,
        "HAS_WIN": 0,
        "L2_CHUNK_SIZE": 4000,
        "L2_ACK_INTERVAL": 1,
        "L2_BACK_TO_ZERO": 0,
        "ACK_HIGH_PRIO": 0,
        "PACKET_PAYLOAD_SIZE": roce.mtu,
        "BUFFER_SIZE": roce.buffer >> 20,
        "KMIN_MAP": f"1 {rate_bps} {kmin_kb}",
        "KMAX_MAP": f"1 {rate_bps} {kmax_kb}",
        "PMAX_MAP": f"1 {rate_bps} {roce.pmax}",
        "EWMA_GAIN": roce.g,
        "ALPHA_RESUME_INTERVAL": roce.alpha_timer_us,
        "RATE_DECREASE_INTERVAL": roce.decrease_timer_us,
        "RP_TIMER": roce.increase_timer_us,
        "FAST_RECOVERY_TIMES": roce.fast_recovery_steps,
        "CLAMP_TARGET_RATE": int(roce.clamp_target),
        "RATE_AI": f"{roce.rai / 1e6:.0f}Mb/s",
        "RATE_HAI": f"{roce.rhai / 1e6:.0f}Mb/s",
        "MIN_RATE": f"{roce.rmin / 1e6:.0f}Mb/s",
    }
    return "".join(f"{key} {value}\n" for key, value in settings.items())
