"""Tokens per second per dollar, for each size and each limit on the time per output token."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from zcube.analysis.findings import RESOLUTION
from zcube.testbed.io.settings import Settings
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import between, counted, listed
from zcube.traffic.workloads.moe.settings import Study
from zcube.traffic.workloads.moe.system import System

Row = dict[str, Any]
_WORTH = "tokens_per_s_per_usd"


def run_study(systems: Mapping[str, System], settings: Study) -> dict[str, Any]:
    limits_s = settings.tpot_limits_s
    rows = _rows(systems, limits_s)
    own_links = {label: system for label, system in systems.items() if not system.has_nics}
    swept = [
        row
        for share in sorted({*settings.link_shares} - {1.0})
        for row in _rows({label: replace(system, link_share=share) for label, system in own_links.items()}, limits_s)
    ]
    for group in _groups(rows + swept).values():
        for row in group:
            row["pareto"] = bool(row["batch"]) and not any(_dominates(other, row) for other in group)
    study = {
        "gpu_usd": next(iter(systems.values())).decoder.gpu.usd,
        "exchanges": {
            label: {part: [line._asdict() for line in lines] for part, lines in system.exchanges.items()}
            for label, system in systems.items()
        },
        "rows": rows,
        "swept": swept,
        "against_scale_up": _against_scale_up(rows),
        "against_best_scale_up": _against_scale_up([row for row in rows + swept if row["link_share"] <= 1]),
        "thinner": list(_thinner(rows + swept)),
        "sensitivity": [
            {"change": name, "winners": _winners(changed), "against_scale_up": _against_scale_up(changed)}
            for name, change in _changes()
            for changed in [_rows({label: change(system) for label, system in systems.items()}, limits_s)]
        ],
    }
    return study | {"finding": _finding(study)}


def span(rows: Sequence[Row]) -> str:
    gains = [row["gain"] for row in rows]
    return between(min(gains), max(gains)) if gains else "–"


def _rows(systems: Mapping[str, System], limits_s: Sequence[float]) -> list[Row]:
    rows = [
        {
            "gpus": system.decoder.gpus,
            "tpot_limit_s": limit_s,
            "fabric": label,
            "type": system.kind,
            "switchless": system.switchless,
            "has_nics": system.has_nics,
            "link_share": system.link_share,
            "rate_bps": system.rate_bps,
            **system.best(limit_s),
        }
        for limit_s in limits_s
        for label, system in systems.items()
    ]
    return sorted(rows, key=lambda row: (row["gpus"], row["tpot_limit_s"]))


def _groups(rows: Sequence[Row]) -> dict[tuple[int, float], list[Row]]:
    groups: dict[tuple[int, float], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["gpus"], row["tpot_limit_s"]), []).append(row)
    return groups


def _dominates(a: Row, b: Row) -> bool:
    gains = b["usd_per_gpu"] - a["usd_per_gpu"], a["tokens_per_s_per_gpu"] - b["tokens_per_s_per_gpu"]
    return bool(min(gains) >= 0 and max(gains) > 0)


def _winners(rows: Sequence[Row]) -> dict[str, int]:
    """How often each type is the most cost-effective, alone or in a tie."""
    winners: Counter[str] = Counter()
    for group in _groups(rows).values():
        if best := max(row[_WORTH] for row in group):
            types = list(dict.fromkeys(row["type"] for row in group if row[_WORTH] >= (1 - RESOLUTION) * best))
            winners[types[0] if len(types) == 1 else "a tie"] += 1
    return dict(winners.most_common())


def _against_scale_up(rows: Sequence[Row]) -> list[Row]:
    """The best switchless fabric's gain over the best scale-up one, wherever both meet the limit."""
    gains = []
    for (gpus, limit_s), group in _groups(rows).items():
        ours = max((row[_WORTH] for row in group if row["switchless"]), default=0)
        theirs = max((row[_WORTH] for row in group if row["type"] == "scale-up"), default=0)
        gains += [{"gpus": gpus, "tpot_limit_s": limit_s, "gain": ours / theirs - 1}] if ours and theirs else []
    return gains


def _thinner(rows: Sequence[Row]) -> Iterator[Row]:
    for (gpus, limit_s), group in _groups([row for row in rows if row["type"] == "scale-up"]).items():
        full, best = group[0], max((row for row in group if row["link_share"] <= 1), key=lambda row: row[_WORTH])
        if full["batch"]:
            yield {
                "gpus": gpus,
                "tpot_limit_s": limit_s,
                "rate_bps": best["rate_bps"],
                "gain": best[_WORTH] / full[_WORTH] - 1,
            }


def _changes() -> Iterator[tuple[str, Callable[[System], System]]]:
    def times(block: Any, key: str, factor: float) -> Any:
        assert isinstance(block, Settings)
        return block.model_copy(update={key: getattr(block, key) * factor})

    def of_gpu(key: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, decoder=replace(s.decoder, gpu=times(s.decoder.gpu, key, factor)))

    def of_prices(key: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, prices=times(s.prices, key, factor))

    def of_latency(_: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, latency_factor=factor)

    def of_context(_: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(
            s, decoder=replace(s.decoder, context_tokens=max(1, round(s.decoder.context_tokens * factor)))
        )

    yield "as assumed", lambda system: system
    for name, change, key, step in (
        ("GPUs' price", of_gpu, "usd", 2),
        ("switches' price", of_prices, "switch_per_tbps", 3),
        ("optics' price", of_prices, "optics_per_gbps", 3),
        ("copper's price", of_prices, "copper_per_gbps", 3),
        ("NICs' price", of_prices, "nic_per_gbps", 3),
        ("GPUs' arithmetic", of_gpu, "tflops", 2),
        ("GPUs' memory rate", of_gpu, "memory_rate", 2),
        ("latency", of_latency, "", 4),
        ("context", of_context, "", 4),
    ):
        yield f"{name} ÷ {step}", change(key, 1 / step)
        yield f"{name} × {step}", change(key, step)


def _finding(study: dict[str, Any]) -> str:
    groups, winners = _groups(study["rows"]), study["sensitivity"][0]["winners"]
    wins = listed([f"{kind} in {count}" for kind, count in winners.items()] or ["none"])
    full = sum(all(row["held_by"] == "memory" for row in group if not row["has_nics"]) for group in groups.values())
    sentences = [
        f"In {counted(len(groups), 'case')} of size and limit, on the fluid engine, the most tokens for a dollar "
        f"come from: {wins}."
    ]
    if full and not all(row["has_nics"] for row in study["rows"]):
        sentences.append(f"In {full}, memory and not the limit holds the batch, so looser limits give the same.")
    if gains := study["against_scale_up"]:
        sentences.append(
            f"The best switchless fabric gives {span(gains)} against scale-up, and "
            f"{span(study['against_best_scale_up'])} if both may have thinner links."
        )
    if thinner := study["thinner"]:
        sentences.append(f"Thinner links give scale-up {span(thinner)}.")
    for (gpus, limit_s), group in groups.items():
        if not any(row["batch"] for row in group):
            least = format_time(min(row["tpot_s"] for row in group))
            sentences.append(f"No batch meets {format_time(limit_s)} on {gpus} GPUs: one request alone takes {least}.")
    return " ".join(sentences)
