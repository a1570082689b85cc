""".venv/bin/python -m benchmarks [NAME ...], from the top of the clone. Prints Markdown tables."""

import sys

from benchmarks import (
    accuracy,
    build,
    collectives,
    corrections,
    course,
    demo,
    fluid,
    large,
    mooncake,
    planning,
    rate,
    rivals,
    roce_accuracy,
    roce_speed,
    search,
    serving,
    serving_experts,
    verdict,
    view,
)
from zcube.engines.registry import find_engine
from zcube.results import provenance

BENCHMARKS = {
    "lone": accuracy.lone,
    "demo": demo.run,
    "build": build.run,
    "rate": rate.run,
    "accuracy": accuracy.against_fluid,
    "repeat": accuracy.repeat,
    "verdict": verdict.run,
    "mooncake": mooncake.run,
    "rivals": rivals.run,
    "victims": rivals.victims,
    "recovery": rivals.recovery,
    "serving": serving.against_fluid,
    "corrections": corrections.run,
    "published-speeds": serving_experts.published_speeds,
    "experts-fluid": serving_experts.aggregate_on_fluid,
    "experts-roce": serving_experts.aggregate_on_roce,
    "experts-real-packets": serving_experts.real_packets,
    "long-trace": serving.long_trace,
    "training": collectives.training,
    "all-to-all": collectives.all_to_all,
    "detours": search.detours,
    "search": search.searches,
    "planning": planning.run,
    "grading": course.grading,
    "large": large.run,
    "replay": view.replay,
    "watching": view.watching,
    "fluid": fluid.scaling,
    "overload": fluid.overload,
    "large-all-to-all": fluid.large_all_to_all,
    "who-wins": fluid.who_wins,
    "roce-ns3": roce_accuracy.against_ns3,
    "roce-paper-incast": roce_accuracy.paper_incast,
    "roce-paper-victim": roce_accuracy.paper_victim,
    "roce-real-packets": roce_accuracy.real_packets,
    "roce-peers": roce_speed.beside_peers,
    "roce-shortcut": roce_speed.shortcut,
    "roce-scenarios": roce_speed.scenarios,
    "roce-demo": roce_speed.demo,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}")
    print(provenance.machine(), provenance.versions() | find_engine("ovs").versions())
    for name in names or BENCHMARKS:
        print(f"\n## {name}\n")
        for index, row in enumerate(BENCHMARKS[name]()):
            print(f"| {' | '.join(row)} |", flush=True)
            if index == 0:
                print("|---" * len(row) + "|")


main(sys.argv[1:])
