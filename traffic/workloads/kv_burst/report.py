"""The report of `kv-burst`: completion times, under a title that says who sends."""

from zcube.traffic.workloads.base.report import Report, WorkloadView

_TITLES = {
    "rank0": "Rank 0 of each prefill server sends",
    "rank-to-rank": "Each rank sends its shard to the same rank",
    "all": "Every prefill GPU sends",
}


class KvBurstReport(Report[None]):
    shows_slowdown = False

    def title(self, view: WorkloadView[None]) -> str:
        return f"{_TITLES[view.case]} ({view.case})" if view.case in _TITLES else super().title(view)
