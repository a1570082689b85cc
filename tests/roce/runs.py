"""Runs small scenarios on the roce engine, without writing results."""

import tempfile
from pathlib import Path

from tests.helpers import flows_scenario
from zcube.engines.engine import record_run
from zcube.engines.registry import ENGINES
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario

PROFILES = ("connectx", "paper", "hpcc", "simai")
ONE_LEAF = "roft,per_leaf=8"
TWO_LEAVES = "roft,per_leaf=4"


def job_of(rows, fabric=ONE_LEAF, gpus=8, queue_pairs=1, **settings):
    """`rows` are those of a flow list. Every GPU is a server of its own."""
    head = f"cluster: {{gpus: {gpus}, gpus_per_server: 1}}\nfabrics: {{f: '{fabric}'}}"
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        scenario = load_scenario(
            flows_scenario(Path(folder), rows, head), settings | {"workload.queue_pairs": queue_pairs}
        )
        return make_jobs(scenario)["main"]["f"]


def run(rows, *arguments, **settings):
    return record_run(ENGINES["roce"], job_of(rows, *arguments, **settings))


def incast(senders, size):
    return [f"0,g{src},g0,{size}" for src in range(1, senders + 1)]


def times_s(result):
    return [outcome.completion_s for outcome in result.outcomes]


def pause_count(result):
    return sum(pause.pauses for pause in result.pauses)


def by_port(result, counter):
    """The ports at which that counter is above zero."""
    values = getattr(result.counters, counter).tolist()
    return {result.job.fabric.port_name(port): value for port, value in enumerate(values) if value}
