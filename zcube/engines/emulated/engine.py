"""Runs a scenario's cases on a packet engine: checks the machine, picks the scale, retries a degraded run."""

from dataclasses import asdict, replace

from zcube.analysis.measurement import Measurement
from zcube.engines.emulated.capacity import cached_capacity, measure_capacity
from zcube.engines.emulated.playing import Setup, emulate
from zcube.engines.emulated.scaling import check_slowdowns, choose_scale, connections_needed, most_at_once
from zcube.progress import Progress
from zcube.results.run import Run
from zcube.runner.folder import ResultsFolder
from zcube.scenarios.jobs import Jobs
from zcube.scenarios.schema import Scenario
from zcube.testbed.emulation import machine
from zcube.testbed.emulation.sandbox import Interrupted, Sandbox
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.fluid.simulation import Prediction, simulate
from zcube.testbed.io.units import format_duration, format_rate
from zcube.testbed.model.outcome import Outcome
from zcube.testbed.model.playback import Job
from zcube.testbed.model.scale import Scale
from zcube.traffic.workloads.base.settings import ONLY_CASE

RETRY_SLOWER_BY = 2
_LONGEST_CASE_S = 86_400
_BUILD_S, _BUILD_S_PER_NODE = 1.5, 0.03  # for the forecast only


class Emulator:
    """Making one checks everything that can be checked, and builds no fabric but the calibration's."""

    def __init__(self, scenario: Scenario, jobs: Jobs, progress: Progress) -> None:
        self._scenario = scenario
        self._jobs = jobs
        self._progress = progress
        self._datapath = ""
        every = {(case, label): job for case in jobs for label, job in jobs[case].items()}
        self._predictions = {key: simulate(job) for key, job in every.items()}
        self._connections = {key: connections_needed(self._predictions[key].outcomes) for key in every}
        for key, job in every.items():
            check_slowdowns(job)
            machine.check_room(
                job.router.fabric, self._connections[key].total(), most_at_once(self._predictions[key].outcomes)
            )
            if job.workload.background:
                machine.check_iperf()

        capacity = None
        if not scenario.scale.rate and not (capacity := cached_capacity(scenario.engine)):
            progress.note("Measuring what this machine can carry; this is done once.")
            capacity = measure_capacity(scenario.engine)
        self._scales = {}
        for case, by_label in jobs.items():
            forecasts = [(job, self._predictions[case, label]) for label, job in by_label.items()]
            self._scales[case] = choose_scale(forecasts, scenario.scale, capacity)
            if (expected_s := self._expected_s(case, self._scales[case])) > _LONGEST_CASE_S:
                raise InputError(
                    f"emulating this would take {expected_s / 86_400:.3g} days; "
                    "use --engine fluid, fewer transfers, or a lower scale.stretch"
                )

    def run(self, results: ResultsFolder) -> None:
        total_s = sum(self._expected_s(case, scale) for case, scale in self._scales.items())
        self._progress.note(f"This should take about {format_duration(total_s)}.")
        for case, scale in self._scales.items():
            degraded = self._run_case(case, scale, results, may_retry=not self._scenario.scale.rate)
            if degraded and degraded.verdict:
                reasons = [fault.reason for fault in degraded.verdict.faults]
                results.retries[case] = {"fabric": degraded.label, "scale": asdict(scale), "reasons": reasons}
                slower = scale.slower(RETRY_SLOWER_BY)
                self._progress.note(
                    f"{degraded.label} was degraded: {'; '.join(reasons)}. Retrying every fabric once, "
                    f"{RETRY_SLOWER_BY} times slower (about {format_duration(self._expected_s(case, slower))})."
                )
                self._run_case(case, slower, results, may_retry=False)

    def _run_case(self, case: str, scale: Scale, results: ResultsFolder, may_retry: bool) -> Measurement | None:
        """Stops early, with the degraded run, if it may be retried."""
        self._progress.note(
            f"{'' if case == ONLY_CASE else f'Case {case}: '}NICs run at "
            f"{format_rate(self._scenario.cluster.nic / scale.rate, 3)} (1/{scale.rate:,.0f} of their rate), "
            f"and time is stretched by a factor of {scale.stretch:,.4g}."
        )
        for label, job in self._jobs[case].items():
            measurement = self._run_one(case, label, job, scale, results)
            if may_retry and measurement.verdict and any(fault.slower_helps for fault in measurement.verdict.faults):
                return measurement
        return None

    def _run_one(self, case: str, label: str, job: Job, scale: Scale, results: ResultsFolder) -> Measurement:
        prediction = self._predictions[case, label]
        scenario = self._scenario
        wall_s = prediction.busy_s * scale.stretch
        setup = Setup(scenario.engine, scale, scenario.buffer, self._connections[case, label], wall_s)
        self._progress.begin(label, len(prediction.outcomes))
        stopped: BaseException | None = None
        try:
            run = Sandbox(self._progress.advance).run(emulate, job, setup)
            if run.failure and not run.deadlocked:
                stopped = MachineError(f"{label}: {run.failure}")
            elif not run.failure:
                self._progress.advance(len(run.outcomes))
        except KeyboardInterrupt as interruption:
            stopped, partial = (interruption, interruption.partial if isinstance(interruption, Interrupted) else None)
            run = partial if isinstance(partial, Run) else Run([], failure="interrupted")
        except MachineError as error:
            stopped, run = MachineError(f"{label}: {error}"), Run([], failure=str(error))
            stopped.__cause__ = error
        finally:
            self._progress.end()

        measurement = Measurement(label, case, job, _with_unstarted(run, prediction) if run.failure else run)
        # A run that never began is worth recording beside others, but not worth replacing a result for.
        if (run.outcomes or not results.empty) and not (stopped and results.has(label, case)):
            results.add(measurement)
        if stopped:
            raise stopped
        if run.emulation and run.emulation.datapath != self._datapath:
            self._datapath = run.emulation.datapath
            self._progress.note(f"Frames are forwarded by the {self._datapath} datapath.")
        return measurement

    def _expected_s(self, case: str, scale: Scale) -> float:
        return sum(
            _BUILD_S
            + _BUILD_S_PER_NODE * len(job.router.fabric.names)
            + self._predictions[case, label].busy_s * scale.stretch
            for label, job in self._jobs[case].items()
        )


def _with_unstarted(run: Run, prediction: Prediction) -> Run:
    """Add the transfers that a run was cut off before, so that they are counted as unfinished."""
    started = {outcome.transfer.id for outcome in run.outcomes}
    rest = [Outcome(o.transfer, o.start_s, o.over_fabric) for o in prediction.outcomes if o.transfer.id not in started]
    return replace(run, outcomes=run.outcomes + rest)
