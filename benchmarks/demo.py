"""How long a newcomer waits: the whole `zcube run kv-burst`, on a machine that has not been measured yet."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import NO_TRACE, ROUNDS, Result, Rows, measure, mooncake_trace


class _Round(NamedTuple):
    first_result_s: float
    whole_s: float
    result: Result


def _time_command(settings: Mapping[str, object]) -> _Round:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        command = [sys.executable, "-m", "zcube", "run", "kv-burst", "--out", str(out)]
        command += [f"--set={key}={value}" for key, value in settings.items()]
        environment = os.environ | {"ZCUBE_CACHE": folder}
        began = time.monotonic()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            assert child.stderr
            results_s = [time.monotonic() - began for line in child.stderr if b": mean transfer " in line]
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        return _Round(results_s[0], time.monotonic() - began, Result.stored_in(out))


def _row(name: str, settings: Mapping[str, object]) -> tuple[str, ...]:
    rounds = [_time_command(settings) for _ in range(ROUNDS)]
    fluid = measure("kv-burst", "fluid", settings)
    runs = [(result, label, case) for *_, result in rounds for label, case, _ in result.cases()]
    errors = [result.times_s(*run).mean() / fluid.times_s(*run).mean() - 1 for result, *run in runs]
    verdicts = [result.verdict(*run) for result, *run in runs]
    return (
        name,
        f"{statistics.median(found.first_result_s for found in rounds):.0f} s",
        f"{statistics.median(found.whole_s for found in rounds):.0f} s",
        f"{max(found.whole_s for found in rounds):.0f} s",
        f"{max(errors, key=abs):+.1%}",
        f"{sum(verdict.startswith('faithful') for verdict in verdicts)} of {len(verdicts)}",
        str(sum("retry" in verdict for verdict in verdicts)),
    )


def run() -> Rows:
    yield "Lengths", "First result", "Whole run", "Slowest round", "Furthest mean from `fluid`", "Faithful", "Retried"
    yield _row("The demo's", {})
    trace = mooncake_trace()
    yield _row("Mooncake's conversation trace", {"workload.trace": trace}) if trace else NO_TRACE
