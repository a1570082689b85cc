"""The claims about switchless fabrics, from the scenario moe-switchless."""

from zcube.scenarios.jobs import by_label, make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.studies.claims.assumptions import Assumptions
from zcube.studies.claims.claim import Claim, judge
from zcube.studies.workers import Workers
from zcube.traffic.workloads.moe.priced_cluster import PricedCluster
from zcube.traffic.workloads.moe.settings import Moe, Study
from zcube.traffic.workloads.moe.study import run_study
from zcube.traffic.workloads.moe.study_results import CostStudy, Gain, StudyRow, gain_range

_ASSUMED = "DeepSeek-V3 on H100s; prices and limits are ours, as the paper's are unknown"


def switchless_study(assumed: Assumptions, workers: Workers) -> CostStudy:
    scenario = load_scenario("moe-switchless", assumed.switchless)
    assert isinstance(scenario.workload, Moe)
    jobs = by_label(make_jobs(scenario))
    clusters = dict(workers.each(PricedCluster.of, jobs.items()))
    return run_study({label: clusters[label] for label in jobs}, scenario.workload.study or Study())


def switchless_claims(study: CostStudy, enough: float) -> list[Claim]:
    def claim(name: str, published: str, measured: str, verdict: tuple[str, str], remark: str = "") -> Claim:
        return Claim(name, published, measured, "–", "fluid", _ASSUMED, verdict[0], f"{verdict[1]} {remark}".strip())

    def setup_name(row: Gain | StudyRow) -> str:
        return f"{row.gpus} GPUs within {1000 * row.tpot_limit_s:g} ms"

    gains = {setup_name(row): row.gain for row in study.against_scale_up}
    meshes = [row for row in study.rows + study.swept if row.type == "full-mesh"]
    pareto_optimal = {setup_name(row): False for row in meshes}
    pareto_optimal |= {setup_name(row): True for row in meshes if row.pareto}
    thinner_gains = [row.gain for row in study.thinner]
    return [
        claim(
            "Switchless against scale-up: tokens for a dollar",
            "+20.6% to +56.2%",
            gain_range(study.against_scale_up),
            judge({name: gain >= enough * 0.206 for name, gain in gains.items()} or {"": False}),
            f"If both may have thinner links, it is {gain_range(study.against_best_scale_up)}.",
        ),
        claim(
            "A full-mesh is Pareto-optimal",
            "always",
            f"in {sum(pareto_optimal.values())} of {len(pareto_optimal)} sizes and limits",
            judge(pareto_optimal or {"": False}),
        ),
        claim(
            "Scale-up with thinner links",
            "up to +27%",
            gain_range(study.thinner),
            judge({"": max(thinner_gains, default=0) >= enough * 0.27}),
        ),
    ]
