"""Plays a job on the RoCE model."""

from contextlib import suppress

from zcube.testbed.model.job import Job
from zcube.testbed.model.measurements import PfcTotals, RoceTotals
from zcube.testbed.model.observer import Observer, PortPaused
from zcube.testbed.model.playback import Playback
from zcube.testbed.model.roce_settings import resolve
from zcube.testbed.roce.carrier import DeadlockError, RoceCarrier
from zcube.testbed.roce.method import Method
from zcube.testbed.roce.network import Network
from zcube.testbed.roce.packets.network import PacketNetwork
from zcube.testbed.roce.steps.network import BufferOverflowError, SteppedNetwork


def simulate(job: Job, method: Method, observer: Observer) -> None:
    """A deadlock ends the run, and is reported with PFC's totals. However it ends, what was measured is reported."""
    roce, balancing = resolve(job.transport.roce), job.router.per_packet
    network: Network
    if method.step_s:
        network = SteppedNetwork(job, roce, balancing == "shortest-queue", method.step_s)
    else:
        network = PacketNetwork(job, roce, balancing == "shortest-queue")
    carrier = RoceCarrier(job, network, balancing is not None, method.sample_s, observer)
    playback, deadlock = Playback(job, carrier, observer), []
    try:
        playback.run()
    except DeadlockError as error:
        deadlock = error.cycle
    finally:
        carrier.reweigh_legs()
        observer.observe(network.counters())
        observer.observe(carrier.link_use())
        if job.transport.pfc:
            _report_pauses(network, deadlock, observer)
        rates = carrier.history.of_slowest(playback.outcomes)
        observer.observe(RoceTotals(round(network.globals["cnps"]), rates, method.step_s))


def shortcut_holds(job: Job, method: Method) -> bool:
    """Try the shortcut on a fabric without PFC. It holds unless a switch would drop a packet."""
    with suppress(BufferOverflowError):
        simulate(job, method, Observer())
        return True
    return False


def _report_pauses(network: Network, deadlock: list[int], observer: Observer) -> None:
    log = network.pause_log
    log.close()
    for pause in log.pauses():
        observer.observe(PortPaused(pause.port, pause.start_s))
        observer.observe(pause)
    observer.observe(PfcTotals(network.peak_held_bytes().tolist(), deadlock, log.frames()))
