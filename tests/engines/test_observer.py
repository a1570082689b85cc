"""What engines tell an observer, and when."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import flows_scenario
from zcube.engines.registry import ENGINES
from zcube.results.recorder import Recorder
from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.model.link_use import LinkUse
from zcube.testbed.model.measurements import Emulation, Pause, PfcTotals, PortCounters
from zcube.testbed.model.observer import (
    ChangeApplied,
    Observer,
    ObserverGroup,
    PortPaused,
    QueuesSampled,
    TransferEnded,
    TransferStarted,
)
from zcube.testbed.statistics.thinning import MAX_SAMPLES
from zcube.traffic.workloads.common.schedule import Schedule

SMALL = "cluster: {gpus: 4, gpus_per_server: 1}\nfabrics: {a: 'zcube,per_switch=2'}\n"


class Listener(Observer):
    def __init__(self):
        self.heard = []

    def observe(self, observation):
        self.heard.append(observation)

    def of(self, kind):
        return [observation for observation in self.heard if isinstance(observation, kind)]


def job_of(folder, rows, settings=""):
    return by_label(make_jobs(load_scenario(flows_scenario(folder, rows, SMALL + settings))))["a"]


@pytest.mark.parametrize("engine", ["fluid", pytest.param("linux", marks=pytest.mark.integration)])
def test_transfers_and_events_are_heard_in_the_order_in_which_they_happen(tmp_path, engine):
    settings = "scale: {rate: 10000, stretch: 10}\nevents: [{at_s: 0.1, down: g1}]"
    job, listener = job_of(tmp_path, ["0,g0,g3,100MB", "0.2,g1,g2,100MB", "0.3,g0,g3,100MB"], settings), Listener()
    ENGINES[engine].run(job, listener)
    heard = [
        seen.change.description if isinstance(seen, ChangeApplied) else (type(seen), seen.outcome.transfer.id)
        for seen in listener.of(TransferStarted | TransferEnded | ChangeApplied)
    ]
    assert heard == [
        (TransferStarted, 0),
        (TransferEnded, 0),
        "g1 down",
        (TransferStarted, 1),
        (TransferEnded, 1),
        (TransferStarted, 2),
        (TransferEnded, 2),
    ]
    assert [ended.outcome.cut_off for ended in listener.of(TransferEnded)] == [False, True, False]


@pytest.mark.integration
def test_queues_and_pauses_are_heard_while_traffic_still_flows(tmp_path):
    rows = [f"0,g{src},g3,1GB" for src in range(3)]
    job, listener = job_of(tmp_path, rows, "pfc: true\nscale: {rate: 40000, stretch: 40}"), Listener()
    recorder = Recorder(job)
    ENGINES["linux"].run(job, ObserverGroup(listener, recorder))
    kinds = [type(observation) for observation in listener.heard]
    for kind in (QueuesSampled, PortPaused, Pause):
        assert kinds.index(kind) < kinds.index(TransferEnded)
    assert kinds[-4:] == [PortCounters, LinkUse, PfcTotals, Emulation]
    begun = Counter((paused.port, paused.time_s) for paused in listener.of(PortPaused))
    assert begun == Counter((pause.port, pause.start_s) for pause in listener.of(Pause))
    run = recorder.run()
    assert run.pauses == listener.of(Pause)
    assert run.queues.queued_bytes.any()
    assert (np.diff(run.queues.times_s) >= 0).all()


def test_the_recorder_keeps_what_it_heard_before_an_engine_died_and_counts_the_rest_as_unfinished(tmp_path):
    job, listener = job_of(tmp_path, ["0,g0,g3,1GB", "1,g0,g3,1GB"]), Listener()
    ENGINES["fluid"].run(job, listener)
    recorder = Recorder(job)
    for observation in listener.heard[:2]:
        recorder.observe(observation)
    run = recorder.run("it died", [started.outcome for started in listener.of(TransferStarted)])
    assert [outcome.completion_s for outcome in run.outcomes] == [pytest.approx(0.02), None]
    assert run.failure == "it died"


def test_the_recorder_keeps_a_bounded_number_of_evenly_spaced_queue_samples(tmp_path):
    job = job_of(tmp_path, ["0,g0,g3,1GB"])
    recorder, empty = Recorder(job), np.zeros(len(job.fabric.ports), dtype=np.int64)
    for second in range(5 * MAX_SAMPLES):
        recorder.observe(QueuesSampled(second, empty))
    assert recorder.run("stopped").queues.times_s.tolist() == list(range(0, 5 * MAX_SAMPLES, 8))


def test_the_recorder_refuses_two_transfers_with_one_id_rather_than_lose_one(tmp_path):
    job = job_of(tmp_path, ["0,g0,g3,1GB"])
    (named,) = job.workloads
    twice = replace(named, workload=Schedule(2 * named.workload.starts))
    with pytest.raises(ValueError, match="gave two transfers the id 0"):
        ENGINES["fluid"].run(replace(job, workloads=(twice,)), Recorder(job))


def test_an_engine_that_plays_nothing_does_not_give_an_empty_result(tmp_path):
    with pytest.raises(RuntimeError, match="without playing the job"):
        Recorder(job_of(tmp_path, ["0,g0,g3,1GB"])).run()
