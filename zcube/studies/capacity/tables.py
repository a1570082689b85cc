"""A capacity study as sections of text and tables, for the terminal and for the page."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zcube.studies.capacity.recommendation import cheapest
from zcube.studies.capacity.results import Capacity, FabricCapacity
from zcube.studies.capacity.search import RESOLUTION, WARM_UP
from zcube.testbed.io.text_table import TextTable
from zcube.testbed.io.wording import counted, dollars, percent, signed, significant
from zcube.testbed.statistics.summaries import Interval


class Section(NamedTuple):
    title: str
    text: str
    tables: list[TextTable]


def answer(capacity: Capacity) -> Section:
    rows = [
        (
            label,
            significant(fabric.requests_per_s) if fabric.slo_met else "none",
            _range(fabric.requests_per_s_ci95 if fabric.slo_met else None, significant),
            significant(fabric.tokens_per_s_per_gpu or None),
            dollars(fabric.usd_per_million_tokens),
            _range(fabric.usd_per_million_tokens_ci95, dollars),
            _servers(fabric),
        )
        for label, fabric in capacity.fabrics.items()
    ]
    headings = ("Fabric", "Requests/s", "95%", "Tokens/s/GPU", "A million tokens", "95%", "Prefill + decode servers")
    return Section("Recommendation", capacity.recommendation.finding, [TextTable(headings, rows)])


def limits(capacity: Capacity) -> Section:
    lines = [
        f"{label}: just above its capacity, {fabric.limit}."
        if fabric.slo_met
        else f"{label}: nearly idle, {fabric.limit}."
        for label, fabric in capacity.fabrics.items()
    ]
    tables = []
    if counts := sorted({count for fabric in capacity.fabrics.values() for count in fabric.splits}):
        rows = [
            (str(count), *(significant(fabric.splits.get(count)) for fabric in capacity.fabrics.values()))
            for count in counts
        ]
        tables.append(TextTable(("Requests/s, by prefill servers", *capacity.fabrics), rows))
    return Section("Latency against load", "\n".join(lines), tables)


def further_sections(capacity: Capacity) -> Iterator[Section]:
    yield _cost(capacity)
    if dead := {label: fabric.dead_leaf for label, fabric in capacity.fabrics.items() if fabric.dead_leaf}:
        rows = [
            (label, found.leaf, significant(found.requests_per_s), signed(found.change))
            for label, found in dead.items()
        ]
        text = (
            "The capacity that is left, within the same SLO, on the first seed. The leaf is the worst of those that "
            "the first prefill GPU and the first decode GPU are cabled to. A worker whose experts are spread over "
            "servers serves nothing if one of its GPUs is cut off. Prompts and answers do not use this fabric, so GPUs "
            "that exchange nothing on it go on serving. The price of a token above keeps no capacity spare for this."
        )
        yield Section("With one dead leaf", text, [TextTable(("Fabric", "Leaf", "Requests/s", "Change"), rows)])
    if capacity.assumptions:
        yield _assumptions(capacity)


def evidence(capacity: Capacity) -> list[tuple[str, str]]:
    """What the answer rests on, as pairs of a kind and a sentence."""
    confirmed = next((fabric.confirmed for fabric in capacity.fabrics.values() if fabric.confirmed), None)
    requests = max(point.requests for fabric in capacity.fabrics.values() for point in fabric.points)
    network = (
        f"Each capacity was searched for again on the {confirmed.engine} engine, which has queues, ECN and PFC."
        if confirmed
        else "It has no queues, congestion control or PFC; --confirm roce repeats the chosen points with those."
    )
    return [
        (
            "Measured by others" if "measured profiles" in capacity.compute else "Not measured",
            f"GPUs' times are from {capacity.compute}. To check them on your benchmarks, run zcube validate.",
        ),
        ("Modelled", f"The network, on the {capacity.engine} engine; no real packet was sent. {network}"),
        (
            "Modelled",
            f"Queues, batches and caches. Each load is a run of up to {requests:,} requests, of which the first "
            f"{percent(WARM_UP)} are a warm-up. Intervals are over {counted(len(capacity.seeds), 'seed')}. Seeds "
            "change paths, placements and drawn requests, but not a trace's; the errors of the models come on top.",
        ),
        *(("The scenario", note) for note in capacity.notes),
        ("Assumed", "All prices, unless you gave them. Space, staff, spares, storage and financing are left out."),
    ]


def _cost(capacity: Capacity) -> Section:
    rows = [
        (
            label,
            *map(dollars, (fabric.cost.gpus_usd, fabric.cost.nics_usd, fabric.cost.network_usd)),
            f"{fabric.cost.switches:,}",
            f"{fabric.cost.kw:,.0f} kW",
            dollars(fabric.cost.usd_per_hour),
        )
        for label, fabric in capacity.fabrics.items()
    ]
    given = capacity.economics
    text = (
        f"A GPU with its share of a server costs {dollars(given['gpu_usd'])} and draws {given['kw_per_gpu']:g} kW. "
        f"Everything is written off over {given['years']:g} years. Power costs {dollars(given['usd_per_kwh'])} a "
        f"kWh, with a PUE of {given['pue']:g}. "
        f"The cluster runs at {percent(given['utilisation'])} of its capacity."
    )
    headings = ("Fabric", "GPUs", "NICs", "Switches and cables", "Switches", "Power", "An hour")
    return Section("Cost", text, [TextTable(headings, rows)])


def _assumptions(capacity: Capacity) -> Section:
    unchanged = {label: fabric.first_seed_usd_per_million_tokens for label, fabric in capacity.fabrics.items()}
    rows = [("nothing", *map(dollars, unchanged.values()), cheapest(unchanged) or "none", "–")]
    rows += [
        (
            changed.name,
            *(dollars(changed.usd_per_million_tokens.get(label)) for label in capacity.fabrics),
            changed.cheapest or "none",
            "yes" if changed.flips else "no",
        )
        for changed in capacity.assumptions
    ]
    text = (
        "The price of a million tokens with one assumption changed, on the first seed. "
        f"The answer flips if another fabric is then over {percent(RESOLUTION)} cheaper."
    )
    return Section(
        "What would flip the answer", text, [TextTable(("Changed", *capacity.fabrics, "Cheapest", "Flips"), rows)]
    )


def _servers(fabric: FabricCapacity) -> str:
    return f"{fabric.prefill_servers} + {fabric.decode_servers}" if fabric.prefill_servers else "shared"


def _range(interval: Interval | None, as_text: Callable[[float], str]) -> str:
    return " to ".join(map(as_text, interval)) if interval else "–"
